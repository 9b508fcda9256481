import { expect, it } from 'vitest';
import { never } from './fake-api.ts';
import { createNodes, refuse } from './fake-nodes.ts';

const minute = 60_000;
const ownedBy = (kind) => ({ metadata: { ownerReferences: [{ kind, uid: kind, controller: true }] } });
const claiming = (claimName) => ({
  spec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] },
});

function startDrain({ cluster, clock }, signal = never) {
  const startedAt = clock.now();
  const drain = { reasons: [], seconds: undefined };
  drain.done = cluster
    .drain('ionos://a', signal, (reason) => drain.reasons.push(reason))
    .then(() => {
      drain.seconds = Math.round((clock.now() - startedAt) / 1000);
    });
  return drain;
}

it('evicts critical pods last, and leaves DaemonSet, mirror and finished pods', async () => {
  const site = await createNodes();
  site.kubelet = (name) => site.clock.sleep(5000).then(() => site.pods.delete(name));
  site.addPod('network', { spec: { priorityClassName: 'system-node-critical' } });
  site.addPod('dns', { spec: { priorityClassName: 'system-cluster-critical' } });
  site.addPod('daemon', ownedBy('DaemonSet'));
  site.addPod('mirror', { metadata: { annotations: { 'kubernetes.io/config.mirror': 'hash' } } });
  site.addPod('job', { status: { phase: 'Succeeded' } });
  site.addPod('web');
  const drain = startDrain(site);
  await site.run(drain.done);
  expect(site.evicted).toEqual(['web', 'dns', 'network']);
  expect(drain.reasons).toEqual(site.evicted.map((name) => `pod apps/${name} is terminating`));
  expect(site.nodes.get('a').spec.unschedulable).toBe(true);
});

it.each([
  [429, 'The disruption budget web needs 1 healthy pods and has 1 currently'],
  [403, 'unable to create new content in namespace apps because it is being terminated'],
  [400, 'admission webhook denied the request'],
])('waits out an eviction refused with %i, and says why once', async (status, detail) => {
  const site = await createNodes();
  site.addPod('web');
  const allow = refuse(site, /eviction$/, status, detail);
  const drain = startDrain(site);
  await site.wait(3 * minute);
  expect([drain.seconds, drain.reasons]).toEqual([undefined, [`pod apps/web cannot be evicted: ${detail}`]]);
  allow();
  await site.run(drain.done);
  expect(site.evicted).toEqual(['web']);
});

it('ends when its signal aborts or its Node is deleted, and not when the cluster is down', async () => {
  const site = await createNodes();
  site.addPod('web');
  refuse(site, /./, 503);
  const stop = new AbortController();
  const [stopped, patient] = [startDrain(site, stop.signal), startDrain(site)];
  await site.wait(minute);
  stop.abort(new Error('called off'));
  await expect(site.run(stopped.done)).rejects.toThrow('called off');
  expect([patient.seconds, patient.reasons]).toEqual([undefined, [expect.stringContaining('503')]]);
  refuse(site, /eviction$/, 429);
  site.removeNode('a');
  await site.run(patient.done);
});

it.each([
  ['True', 90, 105],
  ['Unknown', 4, 5],
])('gives up on a pod that stays listed on a Node whose Ready is %s', async (ready, least, most) => {
  const site = await createNodes();
  site.kubelet = () => {};
  site.setNode('a', { ready, volumes: ['data'] });
  site.addPod('stuck', claiming('data'));
  const drain = startDrain(site);
  await site.run(drain.done);
  expect(site.evicted).toEqual(['stuck']);
  expect(drain.seconds).toBeGreaterThanOrEqual(least);
  expect(drain.seconds).toBeLessThanOrEqual(most);
});

it('evicts a pod that lands just after the cordon, but not for ever one that keeps coming back', async () => {
  const site = await createNodes();
  site.kubelet = (name) => site.addPod(name, ownedBy('ReplicaSet'));
  site.clock.sleep(3000).then(() => site.addPod('tolerant', ownedBy('ReplicaSet')));
  await site.run(startDrain(site).done);
  expect(site.evicted).toEqual(['tolerant', 'tolerant']);
});

it('has at most eight calls under way', async () => {
  const site = await createNodes();
  for (let index = 0; index < 40; index++) site.addPod(`web${index}`);
  const calls = { open: 0, most: 0 };
  site.intercept = async (_call, deliver) => {
    calls.most = Math.max(calls.most, ++calls.open);
    await site.clock.sleep(50);
    calls.open--;
    return deliver();
  };
  await site.run(startDrain(site).done);
  expect([calls.most, site.evicted.length]).toEqual([8, 40]);
});

it("waits until a volume has left both the attachments and the Node's status, unless its pod stays", async () => {
  const site = await createNodes();
  site.addPod('db', claiming('data'));
  site.addPod('agent', { ...ownedBy('DaemonSet'), ...claiming('logs') });
  site.setNode('a', { volumes: ['data', 'logs'] });
  site.attachments = ['data', 'logs'];
  const drain = startDrain(site);
  await site.wait(3 * minute);
  site.attachments = ['logs'];
  await site.wait(minute);
  expect([drain.seconds, ...drain.reasons.slice(1)]).toEqual([
    undefined,
    'volume pv-data is still attached',
    'volume disks^data is still attached',
  ]);
  site.setNode('a', { volumes: ['logs'] });
  await site.run(drain.done);
  expect(site.warnings).toEqual([]);
});

it('waits only two minutes for the volumes of a Node that is not ready', async () => {
  const site = await createNodes();
  site.setNode('a', { ready: 'False', volumes: ['data'] });
  const drain = startDrain(site);
  await site.run(drain.done);
  expect([Math.floor(drain.seconds / 60), site.warnings.length]).toEqual([2, 1]);
});

it.each(['volumeattachments', 'persistentvolumeclaims', 'persistentvolumes'])(
  'waits for the right to read %s, and names it',
  async (resource) => {
    const site = await createNodes();
    const allow = refuse(site, new RegExp(resource), 403, 'forbidden');
    site.addPod('agent', { ...ownedBy('DaemonSet'), ...claiming('logs') });
    site.setNode('a', { volumes: ['logs'] });
    const drain = startDrain(site);
    await site.wait(5 * minute);
    expect([drain.seconds, drain.reasons]).toEqual([
      undefined,
      [expect.stringMatching(`${resource}.*: 403 forbidden`)],
    ]);
    allow();
    await site.run(drain.done);
  },
);

it('does not end while its cordon is under way, so that undoing it cannot come too early', async () => {
  const site = await createNodes();
  const stop = new AbortController();
  site.intercept = async (call, deliver) => {
    if (call.method === 'PATCH') await site.clock.sleep(1000, stop.abort(new Error('called off')));
    return deliver();
  };
  await expect(site.run(startDrain(site, stop.signal).done)).rejects.toThrow('called off');
  expect(site.nodes.get('a').spec.unschedulable).toBe(true);
});
