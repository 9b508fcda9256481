import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { status } from '@grpc/grpc-js';
import { expect, it, onTestFinished } from 'vitest';
import { serveAutoscaler } from '../../../service/autoscaler/index.ts';
import { connectAutoscaler } from './client.ts';

/** Two replicas behind what a Service does: a new connection goes to the leader, and an open one stays put. */
async function afterHandover(connectionAgeMs) {
  let leader = 0;
  const replicas = await Promise.all(
    [0, 1].map((index) =>
      serveAutoscaler({
        pools: () => (index === leader ? {} : undefined),
        address: '127.0.0.1:0',
        connectionAgeMs,
        logger: { warn() {} },
      }),
    ),
  );
  const service = createServer((socket) =>
    pipeline(socket, connect(replicas[leader].port, '127.0.0.1'), socket, () => {}),
  );
  await once(service.listen(0, '127.0.0.1'), 'listening');
  const autoscaler = connectAutoscaler(service.address().port);
  onTestFinished(async () => {
    autoscaler.close();
    service.close();
    await Promise.all(replicas.map(({ close }) => close()));
  });
  await autoscaler.refresh();
  leader = 1;
  return () =>
    autoscaler.refresh().then(
      () => status.OK,
      ({ code }) => code,
    );
}

it('leaves the autoscaler with a deposed leader while its connection is young', async () => {
  const refresh = await afterHandover(undefined);
  for (let loop = 0; loop < 3; loop++) expect(await refresh()).toBe(status.UNAVAILABLE);
});

it('moves the autoscaler to the new leader once its connection is old', async () => {
  await expect.poll(await afterHandover(200), { timeout: 20_000 }).toBe(status.OK);
});
