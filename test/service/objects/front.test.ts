import { expect, test } from 'vitest';
import { confineSecrets } from '../../../service/http/secrets.ts';
import { dropFinalizers, followObjects } from '../../../service/objects/index.ts';
import { steppable } from '../../helpers/virtual-clock.ts';
import { createSite, fakeCluster, join, joinToken, minute, template } from '../pools/harness.ts';
import { fakeObjects } from './fake-objects.ts';

const source = 'IonosPool ionos-machine/web';

/** The engine with its front. With `spec`, the object `web` is made, and is ready. */
async function withObject(spec, options = {}) {
  const site = createSite(options);
  const clock = steppable(site.clock);
  const objects = fakeObjects(clock);
  const [files, log] = [new Map(), []];
  const logger = { info: (...line) => log.push(line), warn: (...line) => log.push(line) };
  let term: AbortController;
  let following: Promise<unknown>;

  const rig = Object.assign(site, {
    objects,
    files,
    log,
    setDateBy: clock.step,
    async lead() {
      term = new AbortController();
      const api = objects.api(term.signal);
      const pools = await site.start({ readSecret: api.readSecret });
      const confine = (one) => confineSecrets(one, '/secrets', []);
      const fileOf = (name) => files.get(name);
      following = followObjects({ api, pools, fileOf, confine, clock, logger, signal: term.signal });
    },
    async stop() {
      term.abort();
      return (await clock.run(Promise.all([following, site.pools.stop()])))[0];
    },
    replicas: () => objects.get('web').spec.replicas,
    condition: (type) => objects.get('web').status.conditions?.find((one) => one.type === type),
    /** Waits until `Ready` gives this reason for the latest generation. */
    async reach(reason) {
      await site.wait(2000);
      const isCurrent = ({ metadata, status }) => status.observedGeneration === metadata.generation;
      await site.until(
        () => isCurrent(objects.get('web')) && rig.condition('Ready').reason === reason,
        30 * minute,
      );
      return rig.condition('Ready').message;
    },
    ask: (request) => clock.run(site.pools.request('web', request)),
    ids: () => site.servers().map(({ id }) => id),
  });
  await rig.lead();
  if (spec) {
    objects.create('web', { max: 10, ...spec });
    await rig.reach('AsAsked');
  }
  return rig;
}

test('a pool is built and rolled for its object, and then nothing is written, even by a new leader', async () => {
  const site = await withObject({ size: 5, replicas: 1 });
  expect(site.serversEverMade()).toHaveLength(1);
  const [old] = site.ids();
  site.objects.edit('web', { machine: { cores: 4 } });
  await site.reach('RollingOut');
  await site.reach('AsAsked');
  site.expectExactly(1);
  expect(site.ids()).not.toContain(old);
  expect(site.objects.get('web').status).toMatchObject({
    replicas: 1,
    readyReplicas: 1,
    outdatedReplicas: 0,
  });
  expect(site.objects.events.map(({ reason }) => reason)).toEqual(
    expect.arrayContaining(['Add', 'Roll', 'Ready']),
  );

  await site.wait(5000);
  site.objects.writes.length = 0;
  await site.wait(3 * minute);
  await site.stop();
  await site.lead();
  await site.wait(minute);
  expect(site.objects.writes).toEqual([]);
});

test('replicas follows the target, and sets it once, though the object cannot be written and the leader changes', async () => {
  const site = await withObject({ size: 1 });
  expect(site.replicas()).toBe(1);
  site.objects.before = (call) => {
    if (call === 'patch') throw new Error('refused');
  };
  site.objects.edit('web', { replicas: 3 });
  await site.until(() => site.states().join() === 'running,running,running');
  await site.ask({ type: 'removeNodes', nodes: [site.nodes()[0].providerId] });
  await site.stop();
  await site.lead();
  await site.wait(minute);
  expect([site.view().target, site.replicas()]).toEqual([2, 3]);

  // The value that the service last wrote is a request all the same.
  site.objects.edit('web', { replicas: 1 });
  await site.until(() => site.view().target === 1, 2 * minute);
  site.objects.before = () => {};
  await site.ask({ type: 'resize', delta: 1 });
  await site.until(() => site.replicas() === 2, 2 * minute);
  await site.stop();
  await site.lead();
  // The service's own value is none, whatever has happened to the target since.
  await site.ask({ type: 'resize', delta: -2 });
  await site.reach('AsAsked');
  expect([site.view().target, site.replicas()]).toEqual([0, 0]);
});

test('a failed call is made again, although the date is set back meanwhile', async () => {
  const site = await withObject({ size: 0 });
  site.objects.before = (call) => {
    if (call === 'get') throw new Error('connection reset');
  };
  site.objects.edit('web', { replicas: 1 });
  await site.wait(5000);
  site.setDateBy(-60 * minute);
  site.objects.before = () => {};
  await site.wait(minute);
  expect(site.view().target).toBe(1);
});

test("a user's replicas wins over the service's write that it overtakes", async () => {
  const site = await withObject({ size: 0 });
  site.objects.before = (call) => {
    if (call !== 'patch') return;
    site.objects.before = () => {};
    site.objects.edit('web', { replicas: 1 });
  };
  await site.ask({ type: 'scale', size: 2 });
  await site.reach('AsAsked');
  expect([site.view().target, site.replicas()]).toEqual([1, 1]);
});

test.each([
  ['InvalidSpec', { joinTimeout: 'soon' }, 'spec.joinTimeout: must be a duration'],
  ['InvalidSpec', { join: { ...join, tokenEnv: 'HOME' } }, 'spec.join.tokenEnv: '],
  ['InvalidSpec', { machine: { sshKeyPath: '/etc/ionos/token' } }, 'spec.machine.sshKeyPath: '],
  [
    'InvalidSpec',
    { machine: { cloudInitSecretRef: { name: 'a', key: 'b' } } },
    'spec.machine.cloudInitSecretRef: ',
  ],
  ['Refused', { machine: { image: 'no-such-image' } }, 'machine.image: '],
  ['InvalidReplicas', { replicas: 11 }, 'spec.replicas: the size of web must be a whole number from 0 to 10'],
])('it is stalled as %s for %j, until that is reverted', async (reason, fields, message) => {
  const site = await withObject({});
  const before = site.view().template;
  site.objects.edit('web', fields);
  expect(await site.reach(reason)).toContain(message);
  expect([site.condition('Stalled').status, site.condition('Reconciling')]).toEqual(['True', undefined]);
  expect(site.objects.events.at(-1)).toMatchObject({ type: 'Warning', reason });
  expect([site.view().template, site.view().target]).toEqual([before, 0]);
  site.objects.edit('web', { [Object.keys(fields)[0]]: undefined });
  await site.reach('AsAsked');
  expect(site.condition('Stalled')).toBeUndefined();
});

test('Secrets reach the node and nothing else, and new user data rolls out', async () => {
  const site = await withObject(undefined, { cluster: fakeCluster() });
  const userData = (password) => `#cloud-config\npassword: ${password}\n`;
  site.objects.secrets.set('web/token', joinToken).set('web/data', userData('first-password'));
  site.objects.create('web', {
    size: 1,
    machine: { cloudInitSecretRef: { name: 'web', key: 'data' } },
    join: { ...join, tokenEnv: undefined, tokenSecretRef: { name: 'web', key: 'token' } },
  });
  await site.reach('AsAsked');
  site.objects.secrets.set('web/data', `${userData('first-password')}\n`.replaceAll('\n', '\r\n'));
  await site.wait(minute);
  expect(site.serversEverMade()).toHaveLength(1);
  site.objects.secrets.set('web/data', userData('second-password'));
  await site.reach('RollingOut');
  await site.reach('AsAsked');
  const sent = atob(site.cloud.resources('volume')[0].properties.userData);
  const parts = [
    sent,
    ...sent.split(/\r?\n\r?\n/).map((part) => Buffer.from(part.split('--')[0], 'base64')),
  ].join();
  for (const secret of [joinToken, 'second-password']) expect(parts).toContain(secret);
  site.objects.secrets.set('web/data', userData('"third-password'));
  await site.until(() => site.condition('Stalled'));
  const told = JSON.stringify([site.objects.get('web'), site.objects.events, site.log, site.warnings]);
  expect(told).not.toMatch(/-password|sesame/);
});

test.each([
  ['is deleted', {}, ({ objects }) => objects.delete('web')],
  ['vanishes', { deletionPolicy: 'Delete' }, ({ objects }) => objects.restore('web')],
  [
    'goes with its CRD a moment later',
    { deletionPolicy: 'Delete' },
    async ({ objects, wait }) => {
      objects.delete('web');
      await wait(5000);
      objects.isTerminating = true;
    },
  ],
])('a pool stays when its object %s, and the next object takes it up', async (_, fields, remove) => {
  const site = await withObject({ size: 1, ...fields });
  const ids = site.ids();
  await remove(site);
  await site.wait(minute);
  expect([site.objects.get('web'), site.view().source, site.view().removing]).toEqual([
    undefined,
    undefined,
    false,
  ]);
  site.objects.create('web', { max: 10, size: 1 });
  await site.reach('AsAsked');
  expect([site.ids(), site.view().source, site.replicas()]).toEqual([ids, source, 1]);
});

test('with Delete, the object stays until nothing is left, and the same object then makes a new pool', async () => {
  const spec = { max: 10, size: 1, deletionPolicy: 'Delete' };
  const site = await withObject(spec);
  await site.stop();
  site.objects.delete('web');
  await site.lead();
  await site.until(() => !site.objects.get('web'));
  expect([site.cloud.resources(), site.view()]).toEqual([[], undefined]);
  site.objects.create('web', spec);
  await site.reach('AsAsked');
  site.expectExactly(1);
});

test.each([false, true])(
  'a service that stops lets its objects go if their namespace does: %s',
  async (goes) => {
    const site = await withObject({ deletionPolicy: 'Delete' });
    site.objects.isTerminating = goes;
    await site.clock.run(dropFinalizers(site.objects.api(), await site.stop()));
    expect(site.objects.get('web').metadata.finalizers).toHaveLength(goes ? 0 : 1);
  },
);

test.each([
  ['etcd', (objects, copy) => objects.restore('web', copy)],
  ['a backup tool', (objects, { spec, metadata }) => objects.create('web', spec, metadata.annotations)],
])('an older copy from %s takes no node away, and replaces none', async (_, restore) => {
  const site = await withObject({ max: 1, replicas: 1 });
  const copy = site.objects.get('web');
  site.objects.edit('web', { max: 5, replicas: 2, machine: { cores: 4 } });
  await site.reach('AsAsked');
  const ids = site.ids();
  restore(site.objects, copy);
  expect(await site.reach('Outdated')).toContain('pool roll web');
  await site.stop();
  await site.lead();
  await site.wait(minute);
  site.objects.edit('web', { max: 5, machine: { cores: 4 } });
  await site.reach('AsAsked');
  expect([site.ids(), site.replicas()]).toEqual([ids, 2]);
});

test('a copy whose replicas had yet to be taken lowers no target, and nor does the edit that puts it right', async () => {
  const site = await withObject({ size: 2 });
  site.objects.edit('web', { replicas: 0 });
  const { spec, metadata } = site.objects.get('web');
  site.objects.edit('web', { size: 1, replicas: 1 });
  await site.wait(2000);
  site.objects.edit('web', { replicas: 2 });
  await site.reach('AsAsked');
  const ids = site.ids();
  site.objects.create('web', spec, metadata.annotations);
  await site.reach('AsAsked');
  await site.stop();
  await site.lead();
  await site.reach('AsAsked');
  site.objects.edit('web', { size: 1 });
  await site.reach('AsAsked');
  expect([site.ids(), site.replicas()]).toEqual([ids, 2]);
});

test.each([false, true])('replicas wins over the size of the same edit; held up: %s', async (isHeldUp) => {
  const site = await withObject({ size: 1 });
  const machine = { cloudInitSecretRef: { name: 'web', key: 'data' } };
  const mend = () => site.objects.secrets.set('web/data', '#cloud-config\n');
  if (!isHeldUp) mend();
  site.objects.edit('web', { size: 0, replicas: 2, machine, rollout: { automatic: false } });
  await site.until(() => site.view().target === 2);
  mend();
  await site.until(() => site.view().template.size === 0);
  const resizes = site.pools.events('web').filter(({ action }) => action === 'resize');
  expect(resizes.map(({ detail }) => detail)).toEqual(['target 1 to 2']);
});

test('a file keeps its pool until it lets go, and then no node is replaced', async () => {
  const site = await withObject();
  const apply = (machine) => {
    const request = { type: 'apply', template: template({ size: 1, machine }), file: '/pools/web.yaml' };
    return site.do(site.pools.request('web', request, { unattended: true }));
  };
  site.files.set('web', '/pools/web.yaml');
  await apply({});
  await apply({ cores: 4 });
  await site.do(site.pools.request('web', { type: 'scale', size: 2 }));
  const ids = site.ids();
  site.objects.create('web', { max: 10, size: 1, machine: { cores: 4 }, deletionPolicy: 'Delete' });
  expect(await site.reach('PoolFile')).toContain('/pools/web.yaml');
  site.objects.delete('web');
  await site.until(() => !site.objects.get('web'), minute);

  site.objects.create('web', { max: 10, size: 1, machine: { cores: 4 } });
  site.files.clear();
  await site.clock.run(site.pools.releaseSource(site.view()));
  await site.reach('Outdated');
  await site.wait(2 * minute);
  expect([site.ids(), site.view().source, site.replicas()]).toEqual([ids, source, 2]);
});

test('a rollout whose node fails stalls the object, and its revert keeps the old node', async () => {
  const cluster = fakeCluster();
  const site = await withObject({ size: 1, join, joinTimeout: '1m' }, { cluster });
  const ids = site.ids();
  cluster.joins = (id) => id === `ionos://${ids[0]}`;
  site.objects.edit('web', { machine: { cores: 4 } });
  expect(await site.reach('RolloutFailed')).toContain('Revert the change');
  expect([site.condition('Stalled').status, site.condition('Reconciling')]).toEqual(['True', undefined]);
  site.objects.edit('web', { machine: undefined });
  await site.reach('AsAsked');
  expect([site.ids(), site.replicas()]).toEqual([ids, 1]);
});

test('commands are sent to the object, until it has gone or cannot be seen', async () => {
  const site = await withObject({});
  const apply = { type: 'apply', template: template({ max: 3 }) };
  await expect(site.ask(apply)).rejects.toThrow(`web follows ${source}. Change that object`);
  await expect(site.ask({ ...apply, file: source })).rejects.toThrow('Change that object');
  await expect(site.ask({ type: 'remove' })).rejects.toThrow('Delete that object first');
  await site.ask({ ...apply, takeOver: true });
  await site.reach('Overruled');
  site.objects.edit('web', { max: 4 });
  await site.reach('AsAsked');
  site.objects.lack = 'the cluster lacks the CRD';
  await site.wait(minute);
  await site.ask({ type: 'remove' });
  await site.until(() => !site.view());
});

test('after a lost store, the object names the installation whose nodes it takes', async () => {
  const site = await withObject({ size: 1 });
  const ids = site.ids();
  await site.stop();
  const installation = await site.ledgers.installation();
  site.documents.clear();
  site.ledgers.files.clear();
  site.ledgers.installation = async () => 'another1';
  site.objects.edit('web', { adoptInstallation: installation });
  await site.lead();
  await site.reach('AsAsked');
  await site.wait(2 * minute);
  expect([site.nodes().map(({ serverId }) => serverId), site.serversEverMade().length]).toEqual([ids, 1]);
});
