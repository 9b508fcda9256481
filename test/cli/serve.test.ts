import { expect, test } from 'vitest';
import { createPoolCli } from './pool-support.ts';

test.each([
  ['--grpc-listen 127.0.0.1:0', 2, 'or on loopback --grpc-insecure'],
  ['--grpc-insecure', 2, 'goes with --grpc-listen'],
  [
    '--grpc-listen 127.0.0.1:0 --grpc-insecure --grpc-cert a --grpc-key b --grpc-client-ca c',
    2,
    'in place of the certificates',
  ],
  ['--grpc-listen 0.0.0.0:0 --grpc-insecure', 1, 'Anyone who reaches 0.0.0.0'],
])('serve %s is refused', async (flags, code, words) => {
  expect(await createPoolCli().run(`serve --listen 127.0.0.1:0 ${flags}`)).toMatchObject({
    code,
    stderr: expect.stringContaining(words),
  });
});

test('--grpc-insecure lets the provider listen on loopback', async () => {
  const { output } = await createPoolCli().serve('--grpc-listen 127.0.0.1:0 --grpc-insecure');
  expect(output.stdout).toContain('listening for the autoscaler');
});
