import { onAbort } from '../../../support/abort.ts';
import { monotonicNow } from '../../../support/clock.ts';
import type { CloudContext } from '../machines/context.ts';

export interface Timer {
  /** In monotonic time. It replaces the time that was set before. */
  set(at: number | undefined): void;
}

/** It never fires after the engine has stopped. */
export function createTimer({ runtime: { clock }, halt }: CloudContext, fire: () => void): Timer {
  let pending: { at: number; cancel: AbortController } | undefined;
  return {
    set(at) {
      if (at === pending?.at) return;
      pending?.cancel.abort(null);
      pending = undefined;
      if (at === undefined || halt.aborted) return;
      const cancel = new AbortController();
      const unwatch = onAbort(halt, () => cancel.abort(null));
      pending = { at, cancel };
      clock
        .sleep(at - monotonicNow(clock), cancel.signal)
        .finally(unwatch)
        .then(
          () => {
            if (pending?.cancel === cancel) pending = undefined;
            fire();
          },
          () => {},
        );
    },
  };
}
