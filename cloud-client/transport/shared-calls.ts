import { onAbort } from '../../support/abort.ts';

export interface SharedWork {
  /** Aborts once every caller has given up. */
  signal?: AbortSignal;
  /** Set as soon as one caller is urgent. */
  urgent: boolean;
  /** Stops others from joining. The work calls it just before it looks at the cloud. */
  close(): void;
}

interface Entry<T> {
  work: SharedWork;
  result: Promise<T>;
  callers: number;
  controller?: AbortController;
}

/**
 * Lets callers share work that has not started. Nobody joins work under way, because the ownership
 * protocol relies on a read starting after it was asked for.
 */
export class SharedCalls<T> {
  readonly #open = new Map<string, Entry<T>>();

  join(
    key: string,
    { signal, urgent }: { signal?: AbortSignal; urgent?: boolean },
    run: (work: SharedWork) => Promise<T>,
  ): Promise<T> {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const entry = this.#open.get(key) ?? this.#start(key, signal !== undefined, run);
      entry.callers++;
      if (urgent) entry.work.urgent = true;
      const unwatch = onAbort(signal, () => {
        reject(signal?.reason);
        if (--entry.callers > 0) return;
        entry.work.close();
        entry.controller?.abort(signal?.reason);
      });
      const settle =
        <V>(finish: (value: V) => void) =>
        (value: V): void => {
          unwatch();
          entry.work.close();
          finish(value);
        };
      entry.result.then(settle(resolve), settle(reject));
    });
  }

  #start(key: string, abortable: boolean, run: (work: SharedWork) => Promise<T>): Entry<T> {
    const controller = abortable ? new AbortController() : undefined;
    const close = (): void => {
      if (this.#open.get(key)?.work === work) this.#open.delete(key);
    };
    const work: SharedWork = { signal: controller?.signal, urgent: false, close };
    // Starting a microtask later lets callers of the same moment share.
    const entry = { work, controller, callers: 0, result: Promise.resolve(work).then(run) };
    this.#open.set(key, entry);
    return entry;
  }
}
