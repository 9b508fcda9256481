interface Watch {
  callbacks: Set<() => void>;
  listener: () => void;
}

const watches = new WeakMap<AbortSignal, Watch>();
const nothing = (): void => {};

/**
 * Calls back when a signal that is not yet aborted aborts, and returns the way to stop watching.
 * All watchers share one listener: hundreds of calls wait on one signal, and Node warns past ten.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (!signal) return nothing;
  const { callbacks, listener } = watches.get(signal) ?? startWatching(signal);
  callbacks.add(callback);
  return () => {
    if (!callbacks.delete(callback) || callbacks.size > 0) return;
    watches.delete(signal);
    signal.removeEventListener('abort', listener);
  };
}

function startWatching(signal: AbortSignal): Watch {
  const callbacks = new Set<() => void>();
  const listener = (): void => {
    for (const callback of callbacks) callback();
  };
  const watch = { callbacks, listener };
  watches.set(signal, watch);
  signal.addEventListener('abort', listener, { once: true });
  return watch;
}

/** Stops waiting for work that others share, or that cannot be stopped, when the signal aborts. The work goes on. */
export function unlessAborted<Value>(work: Promise<Value>, signal: AbortSignal | undefined): Promise<Value> {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) reject(signal.reason);
    const unwatch = onAbort(signal, () => reject(signal?.reason));
    work.then(resolve, reject).finally(unwatch);
  });
}
