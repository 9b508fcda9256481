/** What a new process makes of a node that was stored in each phase. */
import { expect, test } from 'vitest';
import { transitions } from '../../../../service/pools/model/phase.ts';
import { nodeDocument, parseNode } from '../../../../service/pools/store/records.ts';
import { nodeFrom } from './rig.ts';

const reload = (node) => parseNode(node.owner, JSON.parse(JSON.stringify(nodeDocument(node))));

const unchanged = [
  'queued',
  'interrupted',
  'joining',
  'joining, stopped',
  'serving',
  'stopping',
  'stopped',
  'starting',
  'failed',
  'failed with a server',
  'kept',
  'leaving',
  'stopped, leaving',
  'leaving unjoined',
  'discarded',
  'deleting',
];
/** The work that was under way has died with its process. */
const changed = [
  ['checking', 'queued'],
  ['creating', 'interrupted'],
];

test.each([...unchanged.map((same) => [same, same]), ...changed])('%s comes back as %s', (before, after) => {
  const { phase, name, owner, createdAt, revision, serverId, joins } = nodeFrom(`${after}, zone 1`);
  const loaded = reload(nodeFrom(`${before}, zone 1`));
  expect(loaded.phase).toEqual(phase);
  expect(loaded).toMatchObject({ name, owner, createdAt, revision, serverId, joins, zone: 'ZONE_1' });
});

test('those are all the phases', () => {
  const covered = [...unchanged, ...changed.flat()].map((description) => nodeFrom(description).phase.name);
  expect(new Set(covered)).toEqual(new Set(Object.keys(transitions)));
});

test('a node that was leaving may be cordoned, whatever the cluster shows', () => {
  expect(reload(nodeFrom('leaving')).cordoned).toBe(true);
});
