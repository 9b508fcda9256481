import { once } from 'node:events';
import { createServer, Socket } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { connectToHolder } from '../../support/lock.ts';
import { scratch } from '../helpers/cli.ts';

test('a holder that lets go while we connect to it counts as none', async () => {
  const folder = scratch();
  const holder = createServer();
  await once(holder.listen(join(folder, '1-0.sock')), 'listening');
  const { connect } = Socket.prototype;
  const spy = vi.spyOn(Socket.prototype, 'connect').mockImplementationOnce(function (...args) {
    connect.apply(this, args);
    holder.close();
    return this;
  });
  onTestFinished(() => spy.mockRestore());

  expect(await connectToHolder(folder)).toBeUndefined();
  expect(holder.listening).toBe(false);
});
