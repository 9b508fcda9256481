import { expect, test } from 'vitest';
import { boot } from './guest.ts';

const kubeadm = { type: 'kubeadm', caCertHashes: [`sha256:${'a'.repeat(64)}`] };
const calls = (log: string, name: string) => log.split('\n').filter((line) => line.startsWith(name));

test.each([
  [{ type: 'k3s' }, 'curl'],
  [{ type: 'k3s' }, 'installer'],
  [{ type: 'rke2' }, 'installer'],
  [kubeadm, 'kubeadm'],
])('%j joins although %s fails twice', async (block, step) => {
  const { status, log } = await boot(block, { failures: { [step]: 2 } });
  expect(status).toBe(0);
  expect(calls(log, step)).toHaveLength(3);
  expect(calls(log, 'sleep')).toEqual(['sleep 5', 'sleep 10']);
});

test('a step that keeps failing ends the join, and is named', async () => {
  const { status, stderr, log } = await boot({ type: 'k3s' }, { failures: { installer: 99 } });
  expect(status).toBe(1);
  expect(stderr).toMatch(/giving up after 12 tries: .*install\.sh/);
  expect(log).not.toContain('enable');
});

test('a kubelet that has its credentials is not stopped for another try', async () => {
  const files = { '/etc/kubernetes/kubelet.conf': '' };
  const { status, log } = await boot(kubeadm, { failures: { kubeadm: 1 }, files });
  expect(status).toBe(1);
  expect(log).not.toContain('systemctl stop');
});

test("the CSI driver's file names the datacenter, unless the user wrote one", async () => {
  const path = '/etc/ie-csi/cfg.json';
  for (const block of [kubeadm, { type: 'rke2' }])
    expect((await boot(block)).read(path)).toEqual({ 'datacenter-id': 'the-datacenter' });
  expect((await boot(kubeadm, { files: { [path]: '{"mine":1}' } })).read(path)).toEqual({ mine: 1 });
});

test("the flag that IONOS's cloud controller needs reaches the kubelet", async () => {
  const kubeletArgs = { 'cloud-provider': 'external' };
  const { nodeRegistration } = (await boot({ ...kubeadm, kubeletArgs })).read('/given.yaml');
  expect(nodeRegistration.kubeletExtraArgs).toEqual([{ name: 'cloud-provider', value: 'external' }]);
  const agent = (await boot({ type: 'rke2', kubeletArgs })).read(
    '/etc/rancher/rke2/config.yaml.d/50-ionos-machine.yaml',
  );
  expect(agent['kubelet-arg+']).toEqual(['cloud-provider=external']);
});
