/** A pool knows its cluster: the real commands of a careless operator, against two real API servers. */
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { connectKubernetes } from '../../../service/kubernetes/index.ts';
import { poolsFolder } from '../../../service/pools/store/file-backend.ts';
import { never, silent } from '../../service/kubernetes/fake-api.ts';
import { join as joinBlock } from '../../service/pools/harness.ts';
import { addPod, admin, clear, kubeconfigs, nodes, signIn } from './admin.ts';
import { startControlPlane } from './control-plane.ts';
import { freePorts } from './processes.ts';
import { startPool } from './site.ts';

let other: Awaited<ReturnType<typeof startControlPlane>>;
beforeAll(async () => {
  await clear();
  other = await startControlPlane();
  return other.teardown;
});

const rollout = { minReady: '0s' };

/** One kubeconfig with a context for each cluster. */
function writeBoth(path, current) {
  const merged = { 'current-context': current, contexts: [], clusters: [], users: [] };
  for (const [name, source] of Object.entries({ ours: kubeconfigs.service, other: other.admin })) {
    const { clusters, users } = parse(readFileSync(source, 'utf8'));
    const cluster = { ...clusters[0].cluster, 'certificate-authority': join(dirname(source), 'ca.crt') };
    merged.contexts.push({ name, context: { cluster: name, user: name } });
    merged.clusters.push({ name, cluster });
    merged.users.push({ name, user: users[0].user });
  }
  writeFileSync(path, stringify(merged));
  return path;
}

// The tests share the processor, so each takes about as long as all.
describe.concurrent('a pool', { timeout: 240_000 }, () => {
  it('drains within the budget without --kubeconfig, though the current context is now another', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'forgetful');
    const kubeconfig = writeBoth(join(site.folder, 'config'), 'ours');
    await site.apply(kubeconfig);
    const [server] = site.servers();
    const allowDisruption = await site.guard(server);
    writeBoth(kubeconfig, 'other');

    const scaling = site.begin('pool scale forgetful 0');
    await expect.poll(scaling.output).toContain('disruption budget');
    expect(site.servers()).toEqual([server]);
    await allowDisruption();
    expect(await scaling.ended).toMatchObject({ code: 0 });
    expect([site.evictions, site.servers(), await site.node(server)]).toEqual([
      [[server, 'RUNNING']],
      [],
      undefined,
    ]);
  });

  it('needs --no-drain once its cluster cannot be reached', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'cut-off');
    const kubeconfig = writeBoth(join(site.folder, 'config'), 'ours');
    await site.apply(kubeconfig);
    rmSync(kubeconfig);
    expect((await site.status()).nodes).toMatchObject([{ health: 'unknown' }]);
    await site.refuse('--no-drain', 'pool scale cut-off 0', 'pool stop cut-off', 'pool rm cut-off --yes');
    await site.run('pool rm cut-off --yes --no-drain');
    expect(site.cloud.resources()).toEqual([]);
  });

  it('refuses another cluster, until --new-cluster', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'moving', { size: 2, rollout });
    await site.apply();
    const old = site.servers();
    const elsewhere = `--kubeconfig ${other.admin}`;
    await site.refuse(
      '--new-cluster',
      `pool scale moving 1 ${elsewhere}`,
      `pool apply ${site.file()} ${elsewhere}`,
    );

    await site.run(`pool apply ${site.file()} ${elsewhere} --new-cluster`);
    expect(site.servers()).toEqual(old);
    site.cluster = await signIn(other.admin);
    await site.run('pool roll moving --all --batch 2 --no-drain');
    expect(site.servers().map((server) => old.includes(server))).toEqual([false, false]);
    await site.refuse('--new-cluster', `pool scale moving 1 --kubeconfig ${kubeconfigs.service}`);
  });

  const [uninitialized, agent] = ['node.cloudprovider.kubernetes.io/uninitialized', 'example.com/agent'];

  it.for([
    ['that user data joins, until its Node is there', 'own-join', { join: undefined }, undefined],
    ["until the cloud controller's taint is lifted", 'tainted', {}, uninitialized],
    [
      'until its start-up taint is lifted',
      'starting',
      { join: { ...joinBlock, startupTaints: [`${agent}:NoSchedule`] } },
      agent,
    ],
  ])('keeps an old node for a replacement %s', async ([, name, given, key], test) => {
    const { expect } = test;
    const site = await startPool(test, name, { ...given, rollout });
    await site.apply();
    const [old] = site.servers();
    await expect.poll(() => site.node(old)).toBeDefined();
    // A pool without `join` does not wait for its first Node, so it meets its cluster at a later command.
    if (!key) await site.apply();
    site.registers = key !== undefined;
    site.taints = key ? [{ key, effect: 'NoSchedule' }] : [];

    const rolling = site.begin(`pool roll ${name} --all`);
    await expect.poll(site.servers).toHaveLength(2);
    const fresh = site.servers().find((server) => server !== old);
    await expect.poll(rolling.output).toContain(`${fresh}: running`);
    if (key) await expect.poll(() => site.node(fresh)).toBeDefined();
    // Longer than the pause between two readings of the cluster.
    await sleep(6000);
    expect([(await site.node(old)).spec.unschedulable, rolling.child.exitCode]).toEqual([undefined, null]);

    site.registers = true;
    if (key) await admin.patch(`${nodes}/${fresh}`, { spec: { taints: null } });
    expect(await rolling.ended).toMatchObject({ code: 0 });
    expect(site.servers()).toEqual([fresh]);
  });

  it('changes labels and taints in place, and drains within the budget before a NoExecute taint', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'relabelled');
    const first = { key: 'first', effect: 'NoSchedule' };
    const theirs = { key: 'theirs', effect: 'NoExecute', timeAdded: '2026-01-01T00:00:00Z' };
    const apply = (given) =>
      `pool apply ${site.file({ join: { ...joinBlock, ...given } })} --kubeconfig ${kubeconfigs.service}`;
    site.taints = [first, theirs];
    await site.run(apply({ taints: [first] }));
    const [server] = site.servers();
    await admin.patch(`${nodes}/${server}`, { metadata: { labels: { team: 'theirs' } } });
    const allowDisruption = await site.guard(server);

    const labels = { tier: 'web', 'node.kubernetes.io/kind': '', 'topology.kubernetes.io/region': 'de' };
    const applying = site.begin(apply({ labels, taints: ['only=web:NoExecute'] }));
    await expect.poll(applying.output).toContain('disruption budget');
    expect(await site.node(server)).toMatchObject({
      metadata: { labels },
      spec: { taints: [first, theirs] },
    });
    await allowDisruption();
    expect(await applying.ended).toMatchObject({ code: 0 });
    const { spec } = await site.node(server);
    expect(spec.taints).toMatchObject([theirs, { key: 'only', value: 'web', effect: 'NoExecute' }]);
    expect([spec.unschedulable, site.evictions]).toEqual([undefined, [[server, 'RUNNING']]]);

    await site.run(apply({}));
    const bare = await site.node(server);
    expect([bare.metadata.labels, bare.spec.taints]).toEqual([{ team: 'theirs' }, [theirs]]);
    await site.run(apply({}));
    expect([await site.node(server), site.servers()]).toEqual([bare, [server]]);
  });

  it('drains before a stop, and lifts its cordon after a start', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'nightly');
    await site.apply();
    const [server] = site.servers();
    await addPod(server, server);
    const state = async () => [
      site.cloud.resources('server')[0].properties.vmState,
      (await site.node(server)).spec.unschedulable,
    ];
    await site.run('pool stop nightly');
    expect([site.evictions, await state()]).toEqual([[[server, 'RUNNING']], ['SHUTOFF', true]]);
    await site.run('pool start nightly');
    expect(await state()).toEqual(['RUNNING', undefined]);
  });

  it('fails a waiting command while no Node is ready', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'ailing');
    await site.apply();
    const [server] = site.servers();
    site.kubeletsWork = false;
    await expect.poll(async () => (await site.node(server)).status.conditions[0].status).toBe('False');
    expect(await site.run(`pool apply ${site.file()}`, 1)).toContain(server);
    expect(site.servers()).toEqual([server]);
  });

  it('gives up the stuck drain of one node with --no-drain, and still drains the next', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'stuck', { size: 2 });
    await site.apply();
    const [first, second] = site.servers();
    await Promise.all([first, second].map(site.guard));
    await site.getStuck(`pool node rm ${first} --yes`);
    await site.run(`pool node rm ${first} --yes --no-drain`);
    await site.getStuck('pool scale stuck 0');
    expect([site.servers(), site.evictions, await site.node(first)]).toEqual([[second], [], undefined]);
  });

  it('calls off the scale-down in a restored backup, and lifts its cordon', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'restored');
    await site.apply();
    const [server] = site.servers();
    await site.guard(server);
    await site.getStuck('pool scale restored 0');
    const backup = join(site.folder, 'backup');
    await site.run(`store backup ${backup}`);
    expect(await site.run(`store restore ${backup} --force`)).toContain('its drain is called off');
    expect((await site.node(server)).spec.unschedulable).toBe(true);
    await site.apply();
    expect([site.servers(), (await site.node(server)).spec.unschedulable]).toEqual([[server], undefined]);
  });

  it('drains in its own cluster under a service that has none, or another', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'served');
    await site.apply();
    const [server] = site.servers();
    await site.guard(server);
    for (const flags of ['', ` --cluster --kubeconfig ${other.admin}`]) {
      const [port] = await freePorts(1);
      const service = site.begin(`serve --listen 127.0.0.1:${port}${flags}`);
      await expect.poll(service.output).toContain('"ready"');
      await site.getStuck('pool scale served 0');
      await site.run('pool scale served 1');
      await service.stop('SIGTERM');
    }
    expect([site.servers(), site.evictions]).toEqual([[server], []]);
  });

  it('is removed only in its own cluster once its records are lost', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'lost');
    await site.apply();
    const [server] = site.servers();
    await addPod(server, server);
    rmSync(join(poolsFolder(site.store), 'pool/lost.json'));
    expect(await site.run('pool rm lost --yes', 1)).toContain('no cluster is given');
    rmSync(poolsFolder(site.store), { recursive: true });
    expect(await site.run(`pool rm lost --yes --kubeconfig ${other.admin}`, 1)).toContain('has no Node of');
    await site.run(`pool rm lost --yes --kubeconfig ${kubeconfigs.service}`);
    expect([site.evictions, site.cloud.resources()]).toEqual([[[server, 'RUNNING']], []]);
  });

  it("installs the cluster's release, and refuses a later one", async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'versioned');
    const { minor } = await admin.get('/version');
    await site.apply();
    const [{ properties }] = site.cloud.resources('volume');
    expect(atob(properties.userData)).toContain(`INSTALL_K3S_CHANNEL='v1.${minor}'`);
    const file = site.file({ join: { ...joinBlock, version: `v1.${Number(minor) + 1}.0+k3s1` } });
    await site.refuse('newer than the control plane', `pool apply ${file}`);
  });

  it('is not made or served without the right to know its cluster, which the error names', async (test) => {
    const { expect } = test;
    const site = await startPool(test, 'denied');
    const theirs = await signIn(other.admin);
    const accounts = '/api/v1/namespaces/default/serviceaccounts';
    await theirs.post(accounts, { metadata: { name: 'denied' } });
    const { status } = await theirs.post(`${accounts}/denied/token`, { spec: {} });
    const given = `${site.file()} --kubeconfig ${other.kubeconfig('denied', { token: status.token })}`;
    const [port] = await freePorts(1);
    for (const line of [`pool apply ${given}`, `serve ${given} --cluster --listen 127.0.0.1:${port}`])
      expect(await site.run(line, 1)).toMatch(/`get` the namespace kube-system is missing.*1-access.yaml/);
    expect(site.cloud.resources()).toEqual([]);
  });
});

it('takes a cluster whose kube-system was made anew as unreadable', async ({ expect, onTestFinished }) => {
  const theirs = await signIn(other.admin);
  const cluster = await (await connectKubernetes({ kubeconfig: other.admin, logger: silent })).watchCluster();
  onTestFinished(cluster.close);
  // The API server refuses to delete this namespace.
  const body = JSON.stringify({ key: btoa('/registry/namespaces/kube-system') });
  await fetch(`${other.etcdUrl}/v3/kv/deleterange`, { method: 'POST', body });
  await theirs.post('/api/v1/namespaces', { metadata: { name: 'kube-system' } });
  await expect(cluster.refresh(never)).rejects.toThrow('Another cluster now answers');
});
