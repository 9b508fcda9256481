import { EventEmitter, once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { mostConnections } from '../../../service/http/connections.ts';
import { listen } from '../../../service/http/listen.ts';

test.each([
  ['say nothing', ''],
  ['never finish their headers', 'GET / HTTP/1.1\r\n'],
])('connections that %s are bounded, and harm neither a new request nor one under way', async (_, sent) => {
  const slowRequest = new EventEmitter();
  async function answer({ url }) {
    if (url.endsWith('/slow')) {
      slowRequest.emit('arrived');
      await once(slowRequest, 'released');
    }
    return new Response('ok');
  }
  const { url, close } = await listen({ fetch: answer }, { host: '127.0.0.1', port: 0 }, '--listen');
  const idle = [];
  onTestFinished(() => {
    slowRequest.emit('released');
    for (const socket of idle) socket.destroy();
    return close();
  });
  const slow = fetch(`${url}/slow`);
  await once(slowRequest, 'arrived');
  while (idle.length < 2 * mostConnections) {
    const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    idle.push(socket.resume());
    await once(socket, 'connect');
    socket.write(sent);
  }
  await vi.waitFor(
    () => expect(idle.filter(({ closed }) => !closed)).toHaveLength(mostConnections - 1),
    10_000,
  );
  expect(await (await fetch(url)).text()).toBe('ok');
  slowRequest.emit('released');
  expect(await (await slow).text()).toBe('ok');
});
