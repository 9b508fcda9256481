/** How pools and nodes are shown, at rest and while they change. */
import { createLogUpdate } from 'log-update';
import type { NodeView, PoolView } from '../../service/pools/types.ts';
import { formatTable, printable } from '../output.ts';
import type { Session } from '../session.ts';

export function noteOn({ error, progress, outdated }: NodeView): string {
  return (error?.message ?? progress ?? (outdated ? 'outdated' : '')).replace(/\s*\n\s*/g, ' ');
}

export function nodeTable(nodes: NodeView[]): string {
  const rows = nodes.map((node) => [node.name, node.state, node.address, node.revision, noteOn(node)]);
  return formatTable(['NODE', 'STATE', 'ADDRESS', 'REVISION', 'NOTE'], rows);
}

export function summaryOf({ name, nodes, target, power, removing, rollout }: PoolView): string {
  if (removing) return `${name}: being removed, ${nodes.length} left`;
  const wanted = power === 'on' ? 'running' : 'stopped';
  const rolling = rollout && (rollout.paused ? `, rollout paused: ${rollout.paused}` : ', rolling');
  return `${name}: ${nodes.filter(({ state }) => state === wanted).length} of ${target} ${wanted}${rolling ?? ''}`;
}

export interface Progress {
  /** Undefined once the pool is gone. */
  show(pool: PoolView | undefined): void;
  end(): void;
}

const atRest = ({ state }: NodeView): boolean => state === 'running' || state === 'stopped';
const mostLiveRows = 20;

function liveTable(session: Session): Progress {
  const update = createLogUpdate(session.surroundings.stderr, { showCursor: true });
  return {
    show(pool) {
      if (!pool) return;
      const busyFirst = pool.nodes.toSorted((one, other) => Number(atRest(one)) - Number(atRest(other)));
      update(`${printable(summaryOf(pool))}\n${nodeTable(busyFirst.slice(0, mostLiveRows))}`);
    },
    end: () => update.clear(),
  };
}

function plainLines(session: Session, before: NodeView[]): Progress {
  const lineOf = (node: NodeView): string => [node.name, node.state, noteOn(node)].filter(Boolean).join(': ');
  const linesOf = (nodes: NodeView[]): Map<string, string> =>
    new Map(nodes.map((node) => [node.name, lineOf(node)]));
  let shown = linesOf(before);
  return {
    show(pool) {
      const lines = linesOf(pool?.nodes ?? []);
      for (const [name, line] of lines) if (shown.get(name) !== line) session.say(printable(line));
      for (const name of shown.keys()) if (!lines.has(name)) session.say(printable(`${name}: gone`));
      shown = lines;
    },
    end() {},
  };
}

/** `before` are the nodes as they were ahead of the request, which need no line unless they change. */
export function startProgress(session: Session, before: NodeView[]): Progress {
  const { stderr } = session.surroundings;
  const live = 'isTTY' in stderr && stderr.isTTY && session.env.TERM !== 'dumb' && !session.debug;
  return live ? liveTable(session) : plainLines(session, before);
}
