/** What a plan says will be done to a pool's servers, in a form that can be compared with what was done. */
import type { Change } from '../../service/pools/types.ts';

/** The names are sorted. */
export interface Deeds {
  deleted: string[];
  stopped: string[];
  started: string[];
  made: number;
}

export function deedsIn(changes: Change[]): Deeds {
  const named = (...actions: string[]) =>
    [...new Set(changes.filter(({ action }) => actions.includes(action)).map(({ node }) => node))].sort();
  const deleted = named('delete', 'replace');
  const lastAction = (name: string) =>
    changes.findLast(({ node, action }) => node === name && ['start', 'stop'].includes(action)).action;
  const staying = (action: string) =>
    named(action).filter((name) => !deleted.includes(name) && lastAction(name) === action);
  const created = changes.filter(({ action }) => action === 'create');
  return {
    deleted,
    stopped: staying('stop'),
    started: staying('start'),
    made: created.reduce((sum, { detail }) => sum + Number.parseInt(detail, 10), named('replace').length),
  };
}
