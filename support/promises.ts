import pLimit from 'p-limit';

/** Like Promise.all, but nothing is still running when it rejects. */
export async function allEnded<Values extends readonly unknown[] | []>(
  work: Values,
): Promise<{ -readonly [Index in keyof Values]: Awaited<Values[Index]> }> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

/** Runs one piece of work at a time, in the order of the calls. One that fails does not stop the next. */
export type Mutex = <Value>(work: () => Promise<Value>) => Promise<Value>;

export function createMutex(): Mutex {
  return pLimit(1);
}

/** Each call resolves with a run of `work` that began after it. The calls that come during one run share the next. */
export function sharingRuns<Value>(work: () => Promise<Value>): () => Promise<Value> {
  const running = createMutex();
  let next: Promise<Value> | undefined;
  return () => {
    next ??= running(() => {
      next = undefined;
      return work();
    });
    return next;
  };
}
