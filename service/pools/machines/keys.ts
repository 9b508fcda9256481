import type { KeyStore } from '../../../driver/internal.ts';
import { createMutex } from '../../../support/promises.ts';

/**
 * Makes one new key at a time. Node.js makes keys on the same few threads that write files. A hundred at once
 * would delay every ledger write, and each call to the cloud waits for one.
 */
export function oneKeyAtATime(keys: KeyStore, halt: AbortSignal): KeyStore {
  const making = createMutex();
  return {
    ...keys,
    provide(path, existing, owner) {
      if (existing) return keys.provide(path, existing, owner);
      return making(() => {
        halt.throwIfAborted();
        return keys.provide(path, undefined, owner);
      });
    },
  };
}
