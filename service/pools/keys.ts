import type { KeyStore } from '../../driver/internal.ts';
import { createMutex } from '../../support/promises.ts';

/**
 * Makes one new key at a time. Node makes them on the few threads that also write files, so a hundred at once
 * would hold up every ledger, and with it every call, until the last key was made.
 */
export function oneKeyAtATime(keys: KeyStore, halt: AbortSignal): KeyStore {
  const making = createMutex();
  return {
    provide(path, existing) {
      if (existing) return keys.provide(path, existing);
      return making(() => {
        halt.throwIfAborted();
        return keys.provide(path);
      });
    },
  };
}
