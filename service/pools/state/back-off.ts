import { backOffMs } from '../../../support/back-off.ts';
import type { Node } from './node.ts';

const longestMs = 10 * 60_000;

export function delayAfter(failures: number, firstMs: number): number {
  return backOffMs(failures - 1, { firstMs, longestMs });
}

/**
 * A pool's back-off from failed creates. After the wait one node is tried alone, and its success ends the back-off.
 * Creates that began together count as one round, so a hundred failures at once are one failure.
 */
export class CreateBackOff {
  failures = 0;
  waiting = false;
  round = 0;
  /** The node that is tried alone. */
  trial: Node | undefined;

  /** The time to wait, or undefined when this node's round has failed already. */
  failed(node: Node): number | undefined {
    if (node.round !== this.round) return undefined;
    this.round++;
    this.waiting = true;
    return delayAfter(++this.failures, 30_000);
  }

  succeeded(node: Node): void {
    if (node.round === this.round) this.failures = 0;
  }

  reset(): void {
    this.round++;
    this.failures = 0;
    this.waiting = false;
  }
}
