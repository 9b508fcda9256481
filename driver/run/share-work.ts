/** Lets the machines of one process, such as a pool's, do once what each of them would otherwise do alike. */
import type { Cloud } from '../../cloud-client/index.ts';

/** Runs `work`, unless another machine is running work of that key: then it resolves with that work's value. */
export type ShareWork = <Value>(key: string, work: () => Promise<Value>) => Promise<Value>;

/** By client, so that only machines of one account and credential share. */
const underWay = new WeakMap<Cloud, Map<string, Promise<unknown>>>();

/** The value of another machine's work. Undefined if that failed, since the cause, such as its deadline, may not apply to us. */
function follow(work: Promise<unknown>, signal: AbortSignal): Promise<{ value: unknown } | undefined> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort);
    work
      .then(
        (value) => resolve({ value }),
        () => resolve(undefined),
      )
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

export function workSharer(client: Cloud, signal: AbortSignal): ShareWork {
  const running = underWay.get(client) ?? new Map<string, Promise<unknown>>();
  underWay.set(client, running);
  return async <Value>(key: string, work: () => Promise<Value>): Promise<Value> => {
    for (let theirs = running.get(key); theirs; theirs = running.get(key)) {
      const outcome = await follow(theirs, signal);
      if (outcome) return outcome.value as Value;
    }
    const ours = work().finally(() => running.delete(key));
    running.set(key, ours);
    return ours;
  };
}
