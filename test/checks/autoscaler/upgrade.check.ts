/** Follows CHANGELOG.md on a cluster that runs the manifests of 0.1.0. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, expect, it, onTestFailed } from 'vitest';
import { joinToken } from '../../service/pools/harness.ts';
import { startCluster } from './cluster.ts';
import { operatorOf } from './operator.ts';

const cluster = await startCluster({ released: process.env.RELEASED });
const { follow, processesOf, logOf, serversOf, readyAtService, call, pool, statesOf } = operatorOf(cluster);
afterAll(() => cluster.stop());

const save = (name, text) => writeFileSync(join(cluster.workFolder, name), text);
const [, upgrade] = /^## 0\.2\.0$.*?^```sh\n(.*?)^```/ms.exec(readFileSync('CHANGELOG.md', 'utf8'));

it('upgrades in place, keeps the pool and its node, and reaches the old leader until it is stopped', async () => {
  onTestFailed(() => console.log(logOf('ionos-machine').slice(-12_000)));
  save('join-token', joinToken);
  save('ionos-token', cluster.cloud.token);
  await follow(3, 4);
  await cluster.shell(`sed '/^repair/d' pools.yaml > released.yaml
    kubectl apply -f ../ionos-machine/fixtures/kubernetes/access-0.1.0.yaml
    create() { kubectl -n ionos-machine create "$@"; }
    create configmap ionos-machine-pools --from-file=pools.yaml=released.yaml
    create secret generic ionos-machine-credentials --from-file=ionos-token,join-token,api-token
    create secret generic ionos-machine-grpc --from-file=tls.crt=server.crt,tls.key=server.key,ca.crt
    kubectl apply -f ../ionos-machine/fixtures/kubernetes/service-0.1.0.yaml`);
  await expect.poll(readyAtService).toEqual([200]);
  await call('PUT', 'workers/size', { size: 1 });
  await expect.poll(statesOf('workers')).toEqual(['running']);
  const { template, revision } = await pool('workers');
  const [leader] = await cluster.endpoints();

  const upgrading = cluster.shell(`cd ../ionos-machine\n${upgrade}`);
  let misses = 0;
  while (!leader.child.killed) {
    if (!(await cluster.endpoints()).includes(leader)) misses++;
    // The race only lets a command's failure end the loop.
    await Promise.race([upgrading.then(() => sleep(500)), sleep(500)]);
  }
  // The Service lets go of a pod a moment before its kubelet stops it.
  expect(misses).toBeLessThan(8);
  expect(await upgrading).not.toMatch(/warning/i);
  await expect.poll(readyAtService).toEqual([200]);

  expect(await pool('workers')).toMatchObject({ template, revision, nodes: [{ state: 'running' }] });
  expect([processesOf('ionos-machine').length, serversOf('workers').length]).toEqual([4, 1]);
  const { spec } = await cluster.get('/apis/apps/v1/namespaces/ionos-machine/deployments/ionos-machine');
  expect(spec.progressDeadlineSeconds).toBe(600);
  expect(spec.template.spec.containers[0].env.map(({ name }) => name)).not.toContain('IONOS_TOKEN');
  await call('DELETE', 'workers');
  await expect.poll(() => cluster.cloud.resources()).toEqual([]);
  expect(logOf('ionos-machine')).not.toContain('is forbidden');
});
