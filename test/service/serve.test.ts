import { pino } from 'pino';
import { expect, test, vi } from 'vitest';
import { ApiError } from '../../service/kubernetes/api.ts';
import { serve } from '../../service/serve.ts';
import { scratch } from '../cli/support.ts';
import { createCluster, secretsPath } from './kubernetes/fake-api.ts';

const { connectKubernetes } = vi.hoisted(() => ({ connectKubernetes: vi.fn() }));
vi.mock('../../service/kubernetes/index.ts', () => ({ connectKubernetes }));

function start(cluster, replica) {
  const lead = vi.fn((signal) => cluster.run(replica.lead(signal)));
  connectKubernetes.mockResolvedValue({ lead, watchCluster: async () => ({ close() {} }) });
  const ended = serve({
    storePath: scratch(),
    templates: [],
    listen: { host: '127.0.0.1', port: 0 },
    kubernetes: { store: true },
    runtime: { env: {} },
    logger: pino({ level: 'silent' }),
    signal: new AbortController().signal,
  });
  return { lead, ended };
}

test.each(['leases', 'secrets'])('a replica that is forbidden its %s ends with that', async (resource) => {
  const cluster = createCluster();
  const replica = cluster.replica('one');
  replica.intercept = (call, deliver) =>
    call.path.includes(resource) ? Promise.reject(new ApiError(call, 403, 'forbidden')) : deliver();
  const { lead, ended } = start(cluster, replica);
  await expect(ended).rejects.toThrow(new RegExp(`${resource}.*403 forbidden`));
  expect(lead).toHaveBeenCalledOnce();
});

test('a replica waits out an outage, and ends at a store of a later release', async () => {
  const cluster = createCluster();
  const metadata = {
    name: 'ionos-machine.installation',
    labels: { 'ionos-machine/store': 'true' },
    annotations: { 'ionos-machine/format': '2' },
  };
  cluster.handle({ method: 'POST', path: secretsPath, body: { metadata } });
  const replica = cluster.replica('one');
  const outageEnd = cluster.clock.now() + 120_000;
  replica.intercept = (call, deliver) =>
    cluster.clock.now() < outageEnd ? Promise.reject(new ApiError(call, 503, 'unavailable')) : deliver();
  await expect(start(cluster, replica).ended).rejects.toThrow('needs a newer ionos-machine');
});
