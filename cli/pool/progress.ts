/** Shows a pool while it changes. */
import { createLogUpdate } from 'log-update';
import type { NodeView, PoolView } from '../../service/pools/types.ts';
import { systemClock } from '../../support/clock.ts';
import { printable } from '../output.ts';
import type { Session } from '../session.ts';
import { formatSpan, oneLine, progressTable, summaryOf } from './tables.ts';

export interface Progress {
  /** Undefined once the pool is gone. */
  show(pool: PoolView | undefined): void;
  end(): void;
}

/** In a log, the pool's summary with the time elapsed comes this often. */
const summaryEveryMs = 30_000;

const atRest = ({ state }: NodeView): boolean => state === 'running' || state === 'stopped';

export function nowOf(session: Session): number {
  return (session.surroundings.runtime?.clock ?? systemClock).now();
}

/** Nothing can be redrawn on a terminal that reports no size, as those of some CI jobs and containers do. */
export function isLive(session: Session, stream: object): boolean {
  const { isTTY, rows } = stream as { isTTY?: boolean; rows?: number };
  return isTTY === true && rows !== 0 && session.env.TERM !== 'dumb' && !session.debug;
}

function countByState(nodes: NodeView[]): string {
  const states = [...new Set(nodes.map(({ state }) => state))];
  return states.map((state) => `${nodes.filter((node) => node.state === state).length} ${state}`).join(', ');
}

function liveTable(session: Session, began: number): Progress {
  const { stderr } = session.surroundings;
  const update = createLogUpdate(stderr, { showCursor: true });
  return {
    show(pool) {
      if (!pool) return;
      const now = nowOf(session);
      const { rows = 24, columns = 80 } = stderr as { rows?: number; columns?: number };
      // Lines that scroll off the screen cannot be redrawn, so the nodes that do not fit are counted.
      const room = Math.max(1, rows - 4);
      const busyFirst = pool.nodes.toSorted((one, other) => Number(atRest(one)) - Number(atRest(other)));
      const lines = [
        `${printable(summaryOf(pool))} (${formatSpan(now - began)})`,
        ...progressTable(busyFirst.slice(0, room), now).split('\n'),
        ...(busyFirst.length > room ? [`and ${countByState(busyFirst.slice(room))}`] : []),
      ];
      update(lines.map((line) => line.slice(0, columns || undefined)).join('\n'));
    },
    end: () => update.clear(),
  };
}

function plainLines(session: Session, before: NodeView[], began: number): Progress {
  // A node's error is left to the end, where the command names each cause once.
  const lineOf = ({ name, state, progress, problem }: NodeView): string =>
    [name, state, oneLine(progress ?? problem ?? '').replace(/^(Rolling back):.*/, '$1')]
      .filter(Boolean)
      .join(': ');
  const linesOf = (nodes: NodeView[]): Map<string, string> =>
    new Map(nodes.map((node) => [node.name, lineOf(node)]));
  let shown = linesOf(before);
  let summarisedAt = began;
  return {
    show(pool) {
      const lines = linesOf(pool?.nodes ?? []);
      for (const [name, line] of lines) if (shown.get(name) !== line) session.say(printable(line));
      for (const name of shown.keys()) if (!lines.has(name)) session.say(printable(`${name}: gone`));
      shown = lines;
      const now = nowOf(session);
      if (!pool || pool.settled || now - summarisedAt < summaryEveryMs) return;
      session.say(printable(`${summaryOf(pool)} (${formatSpan(now - began)})`));
      summarisedAt = now;
    },
    end() {},
  };
}

/** `before` are the nodes as they were ahead of the request, which need no line unless they change. */
export function startProgress(session: Session, before: NodeView[]): Progress {
  const began = nowOf(session);
  return isLive(session, session.surroundings.stderr)
    ? liveTable(session, began)
    : plainLines(session, before, began);
}
