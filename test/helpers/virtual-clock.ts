import { onAbort } from '../../support/abort.ts';
import type { Clock } from '../../support/clock.ts';

export interface VirtualClock extends Clock {
  /** Moves time from timer to timer until the work settles. The work must do no real I/O. */
  run<T>(work: Promise<T>): Promise<T>;
  monotonic(): number;
}

interface Timer {
  at: number;
  order: number;
  /** Unset once aborted. */
  fire?: () => void;
}

const earlier = (a: Timer, b: Timer) => a.at < b.at || (a.at === b.at && a.order < b.order);

function push(heap: Timer[], timer: Timer) {
  let index = heap.length;
  while (index > 0 && earlier(timer, heap[(index - 1) >> 1])) {
    heap[index] = heap[(index - 1) >> 1];
    index = (index - 1) >> 1;
  }
  heap[index] = timer;
}

function pop(heap: Timer[]): Timer | undefined {
  const first = heap[0];
  const last = heap.pop();
  if (!last || last === first) return first;
  let index = 0;
  for (let child = 1; child < heap.length; child = 2 * index + 1) {
    if (child + 1 < heap.length && earlier(heap[child + 1], heap[child])) child++;
    if (!earlier(heap[child], last)) break;
    heap[index] = heap[child];
    index = child;
  }
  heap[index] = last;
  return first;
}

/** A tick queued from a microtask runs once the microtask queue is empty, and costs less than an immediate. */
const drainMicrotasks = () => new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
const turnEventLoop = () => new Promise((resolve) => setImmediate(resolve));

export function createVirtualClock(startMs = Date.UTC(2026, 0, 1)): VirtualClock {
  const heap: Timer[] = [];
  let now = startMs;
  let order = 0;
  let stepping: Promise<boolean> | undefined;
  let steps = 0;
  let settledRuns = 0;

  /** False when nothing is left to happen. Runs that overlap share each step. */
  async function step() {
    const settledBefore = settledRuns;
    // The event loop gets a turn now and then, so that the runner can time an endless test out.
    await (++steps % 1024 === 0 || heap.length === 0 ? turnEventLoop() : drainMicrotasks());
    stepping = undefined;
    if (settledRuns !== settledBefore) return true;
    for (let timer = pop(heap); timer; timer = pop(heap)) {
      if (!timer.fire) continue;
      now = timer.at;
      timer.fire();
      return true;
    }
    return false;
  }

  return {
    now: () => now,
    monotonic: () => now - startMs,
    sleep: (ms, signal) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted();
        if (Number.isNaN(ms)) throw new RangeError('Cannot sleep for NaN ms');
        const fire = () => {
          unwatch();
          resolve();
        };
        const timer: Timer = { at: now + Math.max(0, ms), order: order++, fire };
        const unwatch = onAbort(signal, () => {
          timer.fire = undefined;
          reject(signal?.reason);
        });
        if (Number.isFinite(ms)) push(heap, timer);
      }),
    async run(work) {
      let settled = false;
      const note = () => {
        settled = true;
        settledRuns++;
      };
      work.then(note, note);
      while (!settled) {
        stepping ??= step();
        if (!(await stepping) && !settled) {
          throw new Error(
            `Deadlock after ${now - startMs} virtual ms: the work is pending and no timer is set`,
          );
        }
      }
      return work;
    },
  };
}

/** One computer's view of a clock. `step` sets its date forward or back, and leaves its timers as they are. */
export function steppable(clock: VirtualClock): VirtualClock & { step(ms: number): void } {
  let offsetMs = 0;
  return {
    ...clock,
    now: () => clock.now() + offsetMs,
    step(ms) {
      offsetMs += ms;
    },
  };
}
