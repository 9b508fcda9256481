/** What a real API server cannot be made to do quickly. test/kubernetes has the rest. */
import { expect, it } from 'vitest';
import { ApiError } from '../../../service/kubernetes/api.ts';
import { watchCluster } from '../../../service/kubernetes/cluster.ts';
import { createVirtualClock } from '../../support/virtual-clock.ts';
import { never, silent } from './fake-api.ts';

const node = (name, ready = 'True', uid = name) => ({
  metadata: { name, uid, resourceVersion: '7' },
  spec: { providerID: `ionos://${name}` },
  status: { conditions: [{ type: 'Ready', status: ready }] },
});
const page = (items, more) => ({ metadata: { resourceVersion: '1', continue: more }, items });

async function watching(send, watch) {
  const clock = createVirtualClock();
  const idle = async function* ({ signal }) {
    yield await clock.sleep(Number.POSITIVE_INFINITY, signal);
  };
  const api = { send: async (call) => send(call), watch: watch ?? idle };
  return { clock, cluster: await watchCluster({ api, clock, namespace: 'test', logger: silent }) };
}

it('lists every page, resumes a watch that ended, and lists again when it has expired or broken', async () => {
  const lists = [
    page([node('a')], 'next'),
    page([node('b', 'Unknown')]),
    page([node('b')]),
    page([node('c')]),
  ];
  const events = [
    { type: 'MODIFIED', object: node('b') },
    { type: 'ERROR', object: { metadata: {} } },
  ];
  const versions = [];
  const { clock, cluster } = await watching(
    () => lists.shift(),
    async function* (call) {
      versions.push(call.query.resourceVersion);
      if (versions.length === 3) throw new ApiError(call, 0, 'reset');
      yield* events.splice(0, 1);
    },
  );
  const readyAfter = async (ms) => {
    await clock.run(clock.sleep(ms));
    return [...'abc'].filter((name) => cluster.isReady(`ionos://${name}`)).join('');
  };
  expect([await readyAfter(500), await readyAfter(2000), await readyAfter(2000)]).toEqual(['ab', 'b', 'c']);
  expect(versions).toEqual(['1', '7', '1', '1']);
  cluster.close();
});

it('deletes a Node that registered again, or that the watch has not yet shown', async () => {
  let nodes = [node('a', 'True', 'old')];
  const { cluster } = await watching((call) => {
    if (call.method === 'GET') return page(nodes);
    const left = nodes.filter(({ metadata }) => metadata.uid !== call.body.preconditions.uid);
    if (left.length === nodes.length) throw new ApiError(call, 409, 'another uid');
    nodes = left;
    return {};
  });
  nodes = [node('a', 'True', 'new'), node('b'), node('c')];
  for (const name of ['a', 'b', 'absent']) await cluster.deleteNode(`ionos://${name}`);
  expect(nodes).toEqual([node('c')]);
});

it('waits for a pod on a dead Node only until 30 s past its grace period', async () => {
  const metadata = { name: 'p', namespace: 'n', uid: 'p' };
  const { clock, cluster } = await watching((call) => {
    if (call.method === 'POST')
      Object.assign(metadata, { deletionTimestamp: 'set', deletionGracePeriodSeconds: 60 });
    return page(call.path.endsWith('/pods') ? [{ metadata }] : [node('a')]);
  });
  const startedAt = clock.now();
  await clock.run(cluster.drain('ionos://a', never));
  expect(clock.now() - startedAt).toBe(92_000);
});
