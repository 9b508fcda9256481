/** The gates that a node passes, and the phases that it goes through. Each row follows node a. */
import { describe, expect, test } from 'vitest';
import { transitions } from '../../../../service/pools/model/phase.ts';
import { balanced, cloudDown, poolOf } from './rig.ts';
import { ownerOf } from './samples.ts';

const deleted = [
  'machine deleted: delete machine',
  'Node deleted: delete Node',
  'record deleted: delete record',
];
const drained = ['drained: store', 'drained: drain'];
const final = 'final: store';

describe('a node is given this work, as gate: work', () => {
  test.each([
    ['none while all is as asked', 'serving', {}, []],
    [
      'when it is new',
      'queued',
      { images: {} },
      ['image pinned: pin image', 'checked: check', 'built: store', 'built: create', 'joined: store'],
    ],
    [
      'when its create was interrupted',
      'interrupted',
      {},
      ['outcome known: resolve interrupted create', 'joined: store'],
    ],
    ['when it was taken back', 'taken back', {}, ['ledger stored: restore ledger']],
    ['when its Node is ready', 'joining', {}, ['ready: store']],
    [
      'none in a rollout until it has stayed ready',
      ['joining, just ready', 'outdated'],
      { target: 1, rollout: {} },
      [],
    ],
    ['when it is left cordoned', 'cordoned', {}, ['uncordoned: uncordon']],
    [
      'when it is stopped',
      'serving',
      { power: 'off', template: balanced },
      [
        'out of its balancers before a stop: sync targets',
        'drained before a stop: drain',
        'powered as asked: store',
        'powered as asked: stop',
        'stored: store',
      ],
    ],
    [
      'when it is started',
      'stopped',
      {},
      ['powered as asked: store', 'powered as asked: start', 'ready after a start: store'],
    ],
    ['in the tick that ends its wait after a start', 'late, mislabelled', {}, ['labelled: relabel']],
    [
      'when it was stopped before it had joined',
      'joining, stopped, mislabelled',
      { power: 'off' },
      ['labelled while stopped: relabel'],
    ],
    ['none while its server is missing', 'stopped, just missing', {}, []],
    ['none while it is kept', 'kept', { power: 'off' }, []],
    [
      'when its removal is asked for',
      'removed',
      { target: 0, template: balanced },
      ['out of its balancers: sync targets', ...drained, final, ...deleted],
    ],
    [
      'when it is surplus',
      'serving',
      { target: 0 },
      [...drained, 'read again: read unless recent', final, ...deleted],
    ],
    [
      'when it is repaired',
      'unready',
      { template: { repair: {} } },
      [...drained, 'read again: read', final, ...deleted],
    ],
    [
      'when it has vanished',
      'missing, unready',
      {},
      ['read again: read', 'server confirmed gone: confirm gone', final, ...deleted],
    ],
    ['none on its way out while the cloud is unread', 'leaving', { target: 0, ...cloudDown }, []],
    [
      'when its create left a server',
      'failed with a server, without an id',
      { power: 'off' },
      ['server known: find server', 'drained: drain', ...deleted.slice(0, 2), 'stored: store'],
    ],
  ])('%s', (_, nodes, given, expected) =>
    expect(poolOf([nodes].flat(), given).run().works).toEqual(expected),
  );
});

describe('a node goes no further', () => {
  test.each([
    [
      'than a rule that still holds it',
      'removed',
      { template: balanced },
      { 'sync targets': {} },
      'out of its balancers: sync targets',
    ],
    ['than a drain that is blocked', 'removed', {}, { drain: 'hangs' }, 'drained: drain'],
    ['than a drain that fails', 'removed', {}, { drain: 'fails' }, 'drained: drain'],
    [
      'than a server that is there after all',
      'missing, unready',
      {},
      { 'confirm gone': 'fails' },
      'server confirmed gone: confirm gone',
    ],
    ['than a delete that fails', 'deleting', {}, { 'delete machine': 'fails' }, deleted[0]],
  ])('%s', (_, node, given, answers, last) =>
    expect(poolOf([node], given).run(answers).works.at(-1)).toBe(last),
  );
});

test('a node whose record cannot be stored fails without a create', () => {
  const { works, phases } = poolOf(['checking']).run({ store: 'fails' });
  expect(works).not.toContain('built: create');
  expect(phases).toEqual(['checking', 'creating', 'failed']);
});

describe('a node goes', () => {
  const none = { target: 0 };
  const late = 'joining, unready, late';
  const moves = [
    ['queued', 'checking', ['queued']],
    ['queued', 'failed', ['queued', 'creating'], { template: { parallel: 1 } }, { create: 'fails' }],
    ['queued', 'discarded', ['queued'], none],
    ['checking', 'creating', ['checking']],
    ['checking', 'failed', ['checking'], {}, { check: 'fails' }],
    ['checking', 'discarded', ['checking, stored'], none],
    ['creating', 'joining', ['creating']],
    ['creating', 'failed', ['creating'], {}, { create: 'fails' }],
    ['creating', 'discarded', ['creating'], none],
    ['interrupted', 'joining', ['interrupted']],
    ['interrupted', 'discarded', ['interrupted'], {}, { 'resolve interrupted create': {} }],
    ['joining', 'serving', ['joining']],
    ['joining', 'failed', [late]],
    ['joining', 'kept', [late], { template: { keepFailed: '1h' } }],
    ['joining', 'leaving', ['joining'], none],
    ['serving', 'leaving', ['serving'], none],
    ['failed', 'discarded', ['failed']],
    ['kept', 'failed', ['kept long enough'], { power: 'off' }],
    ['kept', 'discarded', ['kept long enough'], none],
    ['leaving', 'deleting', ['leaving'], none],
    ['leaving', 'joining', ['leaving unjoined']],
    ['leaving', 'serving', ['leaving']],
    ['discarded', 'deleting', ['discarded']],
  ];

  test.each(moves)('from %s to %s', (from, to, nodes, given = {}, answers = {}) => {
    expect(poolOf(nodes, given).run(answers).phases.slice(0, 2)).toEqual([from, to]);
  });

  test('in no other way', () => {
    const allowed = Object.entries(transitions).flatMap(([from, next]) => next.map((to) => [from, to]));
    expect(moves.map((move) => move.slice(0, 2))).toEqual(allowed);
  });
});

test('a sync that went by a passing outage of the cluster is repeated, though no tick saw the outage', () => {
  const pool = poolOf(['serving'], { template: balanced, balancers: undefined });
  const syncs = () => pool.send({ type: 'tick' }).effects.filter(({ type }) => type === 'sync targets');
  const read = (error?: string) =>
    pool.send({
      type: 'cluster read',
      confirmedAt: 0,
      error,
      nodes: new Map([[ownerOf('a'), { ready: true }]]),
    });
  const [{ place }] = syncs();
  read('down');
  pool.send({ type: 'targets synced', place, changes: 1, problems: [], isUnsearched: false });
  read();
  expect(syncs()).toHaveLength(1);
});
