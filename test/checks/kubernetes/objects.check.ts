/** `IonosPool` objects on a real API server, with a real `serve`. Each test goes on from where the one before left off. */

import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { built } from '../../helpers/built.ts';
import { go } from '../go/libmachine.ts';
import { budgetAllowing } from './admin.ts';
import { bin, flags, manifestsIn } from './control-plane.ts';
import { joinBlock, joinToken, namespace, objects, startOwnCluster } from './own-cluster.ts';
import { start } from './processes.ts';

const healthProgram = resolve('.cache/health');
const page = readFileSync('docs/reference/ionospool.md', 'utf8');
const argoCheck = /^```lua\n([\s\S]*?)^```/m.exec(page)[1];
const crd = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ionospools.ionos-machine.io';
const web = { size: 1, max: 5, join: joinBlock, rollout: { minReady: '0s' } };

let cluster: Awaited<ReturnType<typeof startOwnCluster>>;
let service: Awaited<ReturnType<typeof cluster.serve>>;

beforeAll(async () => {
  const compiled = go('-C', 'health', 'build', '-buildvcs=false', '-o', healthProgram, '.');
  cluster = await startOwnCluster([process.execPath, (await built()).bundle]);
  await Promise.all([cluster.installManifests(), compiled]);
  return cluster.teardown;
}, 600_000);
beforeEach(({ onTestFailed }) => onTestFailed(() => console.log(cluster.output().slice(-6000))));

const read = (name = 'web') => cluster.get(`${objects}/${name}`);
const remove = (path) => cluster.api.send({ method: 'DELETE', path, body: { gracePeriodSeconds: 0 } });
const message = async (name = 'web') => (await read(name)).status.conditions?.[0].message;
const servers = (name = 'web') =>
  cluster.cloud
    .resources('server')
    .flatMap((server) => (server.name.startsWith(`${name}-`) ? server.name : []));

/** What kstatus and Argo CD say. */
async function health(name = 'web') {
  return (await promisify(execFile)(healthProgram, [JSON.stringify(await read(name)), argoCheck])).stdout;
}
const [inProgress, current, failed] = ['InProgress Progressing', 'Current Healthy', 'Failed Degraded'];
const reach = (verdict, name = 'web') => expect.poll(() => health(name), { interval: 250 }).toBe(verdict);

it('runs its pool file without the CRD, and hands the pool to an object with no node replaced', async () => {
  const file = join(cluster.folder, 'pools.json');
  writeFileSync(file, JSON.stringify({ name: 'web', ...web }));
  service = await cluster.serve(file);
  await expect.poll(service.output).toContain('the cluster lacks the CRD');
  await expect.poll(servers).toHaveLength(1);
  const before = servers();

  await cluster.installCrd();
  await cluster.put('web', web);
  await reach(failed);
  expect(await message()).toContain(`the pool file ${file} names this pool`);
  await service.stop('SIGTERM');
  service = await cluster.serve();
  await reach(current);
  expect([servers(), (await read()).spec.replicas]).toEqual([before, 1]);
});

it('takes the body of every example, and refuses what the schema can tell', async () => {
  const dryRun = (name, spec) => {
    const body = { apiVersion: 'ionos-machine.io/v1alpha1', kind: 'IonosPool', metadata: { name }, spec };
    return cluster.api.send({
      method: 'POST',
      path: objects,
      query: { dryRun: 'All', fieldValidation: 'Strict' },
      body,
    });
  };
  const files = readdirSync('examples').filter((file) => file.endsWith('.yaml'));
  const pools = files
    .flatMap((file) => manifestsIn(`examples/${file}`))
    .map((one) => ({ ...one.metadata, ...one }));
  const lenient = {
    labels: { gpu: true, empty: null },
    taints: ['a:NoSchedule', { key: 'b', effect: 'NoSchedule' }],
  };
  pools.push({
    name: 'lenient',
    max: '3',
    machine: { lanId: 1, cores: '4' },
    join: { ...joinBlock, ...lenient },
  });
  for (const { name, kind, spec: ofObject, ...fields } of pools) {
    const spec = kind ? ofObject : { name, ...fields };
    const made = await dryRun(name, spec);
    expect([made.spec, made.status]).toEqual([spec, { observedGeneration: -1 }]);
  }
  for (const [spec, problem] of [
    [{}, 'max is missing'],
    [{ max: 1001 }, 'spec.max'],
    [{ min: 3, max: 2 }, 'min must not be above max'],
    [{ max: 1, name: 'other' }, 'spec.name must equal metadata.name'],
    [{ max: 1, replicas: -1 }, 'spec.replicas'],
    [{ max: 1, deletionPolicy: 'delete' }, 'spec.deletionPolicy'],
    [{ max: 1, machine: { cores: 'many' } }, 'spec.machine.cores'],
    [{ max: 1, machine: { token: 'secret' } }, 'unknown field "spec.machine.token"'],
    [{ max: 1, machine: { cloudInitFile: '/etc/passwd' } }, 'works only in a pool file'],
    [{ max: 1, join: { ...joinBlock, type: 'k0s' } }, 'spec.join.type'],
    [
      { max: 1, join: { ...joinBlock, tokenSecretRef: { name: '../x', key: 'k' } } },
      'spec.join.tokenSecretRef.name',
    ],
  ])
    await expect(dryRun('refused', spec), problem).rejects.toThrow(problem);
  await expect(dryRun('with.dot', { max: 1 })).rejects.toThrow('metadata.name');
});

it('is in progress until the new generation is built, and has failed while its spec is wrong', async () => {
  cluster.registers = false;
  await cluster.patch(`${objects}/web/scale`, { spec: { replicas: 2 } });
  expect(await health()).toBe(inProgress);
  await expect.poll(servers).toHaveLength(2);
  await expect.poll(message).toContain('1 of 2 nodes ready');
  expect(await health()).toBe(inProgress);
  cluster.registers = true;
  await reach(current);
  expect((await cluster.get(`${objects}/web/scale`)).status).toEqual({
    replicas: 2,
    selector: 'ionos-machine.io/pool=web',
  });

  await cluster.secret('credentials', { token: 'not-for-pools' }, {});
  await cluster.patch(`/api/v1/namespaces/${namespace}/secrets/ionos-machine.installation`, {
    metadata: { labels: { 'ionos-machine.io/pool-secret': 'true' } },
  });
  for (const [fields, problem] of [
    [{ joinTimeout: 'soon' }, 'spec.joinTimeout: must be a duration'],
    [{ machine: { image: 'no-such-image' } }, 'machine.image: '],
    [
      { join: { ...joinBlock, tokenSecretRef: { name: 'credentials', key: 'token' } } },
      'no Secret of this name with the label',
    ],
    [
      { machine: { cloudInitSecretRef: { name: 'ionos-machine.installation', key: 'id' } } },
      "the service's store",
    ],
  ]) {
    await cluster.put('web', { ...web, ...fields });
    await expect.poll(message).toContain(problem);
    expect(await health()).toBe(failed);
  }
  await cluster.put('web', web);
  await reach(current);

  // The manifest leaves replicas out, so applying it undoes no command.
  const scaled = await service.run('pool scale web 1');
  expect(scaled.code, scaled.output).toBe(0);
  await expect.poll(async () => (await read()).spec.replicas).toBe(1);
  await cluster.put('web', web);
  expect((await read()).spec.replicas).toBe(1);
  expect((await service.run('pool rm web --yes')).output).toContain('Delete that object first');
});

it('rolls a change out past a disruption budget, and rolls back for its revert', async () => {
  const [old] = servers();
  const { revision } = (await read()).status;
  const pod = '/api/v1/namespaces/default/pods/app';
  const budget = '/apis/policy/v1/namespaces/default/poddisruptionbudgets/app';
  const metadata = { name: 'app', namespace: 'default', labels: { app: 'app' } };
  const containers = [{ name: 'main', image: 'none' }];
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { ...metadata, name: 'default' },
  });
  await cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec: { nodeName: old, containers } });
  await cluster.patch(`${pod}/status`, {
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const spec = { minAvailable: 1, selector: { matchLabels: metadata.labels } };
  await cluster.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata, spec });
  const allow = (disruptionsAllowed) => cluster.patch(`${budget}/status`, budgetAllowing(disruptionsAllowed));
  await allow(0);

  await cluster.put('web', { ...web, machine: { cores: 4 } });
  await expect.poll(message).toContain('disruption budget');
  expect([await health(), servers().length, servers()[0]]).toEqual([inProgress, 2, old]);
  await allow(1);
  await expect.poll(async () => (await cluster.get(pod)).metadata.deletionTimestamp).toBeDefined();
  await remove(pod);
  await reach(current);
  const cores = () => cluster.cloud.resources('server').map(({ properties }) => properties.cores);
  expect(cores()).toEqual([4]);

  await cluster.put('web', web);
  expect(await health()).toBe(inProgress);
  await reach(current);
  expect([cores(), (await read()).status.revision]).toEqual([[2], revision]);
  const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/events`);
  expect(items.map(({ reason }) => reason)).toEqual(expect.arrayContaining(['Roll', 'Ready', 'InvalidSpec']));
  expect(JSON.stringify([items, await read(), cluster.output()])).not.toContain(joinToken);
});

const deleting = { ...web, deletionPolicy: 'Delete' };

it('removes the pool of an object that says Delete, and no other', async () => {
  await cluster.put('web', deleting);
  await cluster.put('batch', deleting);
  await Promise.all([reach(current), reach(current, 'batch')]);
  expect(servers('batch')).toHaveLength(1);
  await remove(`${objects}/batch`);
  await expect.poll(() => read('batch')).toBeUndefined();
  expect([servers('batch'), servers().length]).toEqual([[], 1]);
});

const cloudDeletes = () => cluster.cloud.calls.filter(({ method }) => method === 'DELETE').length;

it('deletes no server with the CRD, and takes the pool up when the object is back', async () => {
  const before = [servers(), cloudDeletes()];
  expect((await read()).metadata.finalizers).toHaveLength(1);
  await remove(crd);
  await expect.poll(() => cluster.get(crd)).toBeUndefined();
  await expect.poll(service.output).toContain('IonosPool ionos-machine/web no longer names the pool');
  await cluster.installCrd();
  await cluster.put('web', deleting);
  await reach(current);
  expect([servers(), cloudDeletes()]).toEqual(before);
});

it('deletes no server with the namespace, and does not hold it up', async () => {
  const before = [servers(), cloudDeletes()];
  await cluster.put('empty', { max: 1, deletionPolicy: 'Delete' });
  await reach(current, 'empty');
  // The namespace's controller deletes the pods, and the rest once those have gone. This one stands for the service's.
  const pod = `/api/v1/namespaces/${namespace}/pods/service`;
  const { spec } = (await cluster.get(`/apis/apps/v1/namespaces/${namespace}/deployments/ionos-machine`)).spec
    .template;
  const metadata = { name: 'service', namespace };
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { ...spec, nodeName: 'control-plane' },
  });
  const settings = { kubeconfig: cluster.admin, 'secure-port': 0, 'leader-elect': false };
  const controller = start(
    join(bin, 'kube-controller-manager'),
    flags({ ...settings, controllers: 'namespace-controller' }),
  );
  onTestFinished(async () => void (await controller.stop()));
  await remove(`/api/v1/namespaces/${namespace}`);

  // Before Kubernetes 1.33 it deletes everything at once, so the service may live to see an object deleted.
  await remove(`${objects}/web`);
  await expect.poll(read).toBeUndefined();
  await expect.poll(async () => (await cluster.get(pod)).metadata.deletionTimestamp).toBeDefined();
  await service.stop('SIGTERM');
  expect((await read('empty')).metadata.finalizers).toBeUndefined();
  await cluster.api.send({
    method: 'DELETE',
    path: `/api/v1/namespaces/${namespace}/pods`,
    body: { gracePeriodSeconds: 0 },
  });
  await expect.poll(() => cluster.get(`/api/v1/namespaces/${namespace}`)).toBeUndefined();
  expect([servers(), cloudDeletes()]).toEqual(before);
});
