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
