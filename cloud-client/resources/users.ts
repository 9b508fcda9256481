import * as z from 'zod';
import { hasKind } from '../errors.ts';
import type { Api } from '../transport/api.ts';

export interface Users {
  /** Whether the credential may list users, as only those who see the whole contract may. */
  canAdminister(): Promise<boolean>;
}

const userList = z.object({ items: z.array(z.unknown()) });

export const users = (api: Api): Users => ({
  async canAdminister() {
    try {
      await api.unconfirmed().read('/um/users', { limit: 1 }, (json) => userList.parse(json));
      return true;
    } catch (error) {
      if (hasKind(error, 'forbidden', 'absent')) return false;
      throw error;
    }
  },
});
