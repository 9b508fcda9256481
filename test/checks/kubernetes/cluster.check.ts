/** Watching, cordoning and draining Nodes on a real API server, with the service's own rights. */
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { beforeEach, expect, it, onTestFinished } from 'vitest';
import { readKubeconfig } from '../../../service/kubernetes/access.ts';
import { createApi } from '../../../service/kubernetes/client.ts';
import { watchCluster } from '../../../service/kubernetes/cluster.ts';
import { systemClock } from '../../../support/clock.ts';
import { never } from '../../service/kubernetes/fake-api.ts';
import {
  addBudget,
  addNode,
  addPod,
  admin,
  attachments,
  clear,
  daemonSet,
  evicted,
  kubeconfigs,
  nodes,
  pods,
} from './admin.ts';

beforeEach(clear);

const id = 'ionos://1';
const scaleDownDisabled = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const isCordoned = async () => (await admin.get(`${nodes}/worker`)).spec.unschedulable === true;
const claiming = (claimName) => ({ volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }] });

async function watching(server) {
  const endpoint = await readKubeconfig(kubeconfigs.service);
  const warnings = [];
  const logger = { info() {}, warn: (_fields, message) => warnings.push(message) };
  const api = createApi({ ...endpoint, server: server ?? endpoint.server });
  const cluster = await watchCluster({ api, clock: systemClock, logger }, { server: endpoint.server });
  onTestFinished(cluster.close);
  function drain() {
    const state = { reason: undefined, isDone: false };
    state.done = cluster
      .drain(id, never, (reason) => Object.assign(state, { reason }))
      .then(() => Object.assign(state, { isDone: true }));
    return state;
  }
  return { cluster, warnings, drain };
}

const reportAttached = (...handles) =>
  admin.patch(`${nodes}/worker/status`, {
    status: {
      volumesAttached: handles.map((handle) => ({
        name: `kubernetes.io/csi/disks^${handle}`,
        devicePath: '',
      })),
    },
  });

async function attach(name) {
  const metadata = { name };
  const size = { storage: '1Gi' };
  const accessModes = ['ReadWriteOnce'];
  const csi = { driver: 'disks', volumeHandle: `handle-${name}` };
  await admin.post('/api/v1/persistentvolumes', { metadata, spec: { capacity: size, accessModes, csi } });
  await admin.post('/api/v1/namespaces/default/persistentvolumeclaims', {
    metadata,
    spec: { accessModes, resources: { requests: size }, volumeName: name },
  });
  const source = { persistentVolumeName: name };
  await admin.post(attachments, { metadata, spec: { attacher: 'disks', nodeName: 'worker', source } });
}

it('names the budget, then the pod, then the volume that holds a drain', async () => {
  await addNode('worker', id);
  await addPod('agent', 'worker', { ownerReferences: [daemonSet] }, claiming('logs'));
  await addPod('dns', 'worker', {}, { priorityClassName: 'system-cluster-critical' });
  await addPod('db', 'worker', { labels: { app: 'db' } }, claiming('data'));
  await Promise.all(['data', 'logs'].map(attach));
  await reportAttached('handle-data', 'handle-logs');
  const allowDisruption = await addBudget('keep-db', { app: 'db' });
  const { drain, warnings } = await watching();
  const state = drain();
  const reason = expect.poll(() => state.reason);

  await reason.toMatch(/^pod default\/db cannot be evicted: The disruption budget keep-db needs 1/);
  await allowDisruption();
  await reason.toBe('pod default/db is terminating');
  expect(await evicted()).toEqual(['db']);
  await admin.delete(`${pods}/db`);
  await reason.toBe('pod default/dns is terminating');
  await admin.delete(`${pods}/dns`);
  await reason.toBe('volume data is still attached');
  await admin.delete(`${attachments}/data`);
  await reason.toBe('volume disks^handle-data is still attached');
  await reportAttached('handle-logs');
  await state.done;
  expect([await isCordoned(), await evicted(), warnings]).toEqual([true, [], []]);
});

it("lifts the cordon of an earlier process, and leaves an administrator's", async () => {
  await addNode('worker', id);
  const cordon = (unschedulable) =>
    admin.patch(`${nodes}/worker?fieldManager=kubectl`, { spec: { unschedulable } });
  const [first, second] = [await watching(), await watching()];
  await first.drain().done;
  await second.cluster.undrain(id, never);
  expect(await isCordoned()).toBe(false);

  await first.drain().done;
  await cordon(null);
  await cordon(true);
  await first.drain().done;
  await first.cluster.undrain(id, never);
  expect(await isCordoned()).toBe(true);
});

it.each([undefined, 'true'])(
  'keeps a Node from the autoscaler, and puts its annotation back to %s',
  async (was) => {
    await addNode('worker', id);
    await admin.patch(`${nodes}/worker`, {
      metadata: { annotations: { [scaleDownDisabled]: was, theirs: 'set' } },
    });
    const annotations = async () => (await admin.get(`${nodes}/worker`)).metadata.annotations;
    const before = await annotations();
    const { cluster, warnings } = await watching();
    const heard = [];
    cluster.onChange(() => heard.push(cluster.node(id).keptFromAutoscaler));
    await cluster.keepFromAutoscaler(id, true, never);
    expect((await annotations())[scaleDownDisabled]).toBe('true');
    await cluster.keepFromAutoscaler(id, false, never);
    await expect.poll(() => heard).toEqual([true, false]);
    expect([await annotations(), warnings]).toEqual([before, []]);
  },
);

it("knows its cluster, and hears of a Node's taints, cordon and label for balancers", async () => {
  await addNode('worker', id);
  const { cluster } = await watching();
  expect([cluster.identity.id, await cluster.version(never)]).toEqual([
    (await admin.get('/api/v1/namespaces/kube-system')).metadata.uid,
    (await admin.get('/version')).gitVersion,
  ]);
  expect(cluster.node(id)).toMatchObject({
    taints: [],
    isCordonedByOthers: false,
    isExcludedFromBalancers: false,
  });
  let heard: unknown;
  cluster.onChange(() => {
    heard = cluster.node(id);
  });
  const labels = { 'node.kubernetes.io/exclude-from-external-load-balancers': '' };
  for (const [patch, shown] of [
    [{ metadata: { labels } }, { isExcludedFromBalancers: true }],
    [{ spec: { taints: [{ key: 'busy', effect: 'NoSchedule' }] } }, { taints: ['busy'] }],
    [{ spec: { unschedulable: true } }, { isCordonedByOthers: true }],
  ]) {
    await admin.patch(`${nodes}/worker?fieldManager=kubectl`, patch);
    await expect.poll(() => heard).toMatchObject(shown);
  }
});

it('stays in contact while nothing happens, shows a silent network within 30 s, and recovers', async () => {
  const { port } = new URL((await readKubeconfig(kubeconfigs.service)).server);
  const sockets = [];
  let isCut = false;
  const relay = createServer((client) => {
    const upstream = connect(Number(port), '127.0.0.1');
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ])
      sockets.push(from.on('data', (bytes) => isCut || to.write(bytes)).on('error', () => {}));
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    relay.close();
    for (const socket of sockets) socket.destroy();
  });
  const { cluster } = await watching(`https://127.0.0.1:${relay.address().port}`);
  await systemClock.sleep(16_000);
  expect(cluster.contact()).toEqual({ ageMs: expect.toSatisfy((ms) => ms < 15_000) });

  isCut = true;
  await addNode('worker', id);
  await expect.poll(() => cluster.contact().error, { timeout: 30_000 }).toContain('no reply');
  isCut = false;
  await expect.poll(() => cluster.node(id)?.ready).toBe(true);
  expect(cluster.contact().error).toBeUndefined();
});
