import type { KeyStore } from '../../driver/ssh-key.ts';

/**
 * Makes one new key at a time. Node makes them on the few threads that also write files, so a hundred at once
 * would hold up every ledger, and with it every call, until the last key was made.
 */
export function oneKeyAtATime(keys: KeyStore, halt: AbortSignal): KeyStore {
  let last: Promise<unknown> = Promise.resolve();
  return {
    provide(path, existing) {
      if (existing) return keys.provide(path, existing);
      const made = last.then(() => {
        halt.throwIfAborted();
        return keys.provide(path);
      });
      last = made.catch(() => {});
      return made;
    },
  };
}
