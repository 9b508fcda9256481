import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startSandbox } from '../../sandbox/index.ts';
import { serverBody } from './setup.ts';

async function start(options = {}) {
  const sandbox = await startSandbox({ guests: false, delays: { default: 0 }, ...options });
  onTestFinished(() => sandbox.close());
  const headers = {
    authorization: `Bearer ${sandbox.token}`,
    'content-type': 'application/json',
    connection: 'close',
  };
  const send = (path, body?) =>
    fetch(sandbox.endpoint + path, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) });
  return { ...sandbox, send };
}

function newStateFile() {
  const folder = mkdtempSync(join(tmpdir(), 'sandbox-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return join(folder, 'state.json');
}

test('a server answers SSH once it is reported built, and at the same place after a restart', async () => {
  const stateFile = newStateFile();
  const first = await start({ stateFile, guests: true });
  const { path } = first.cloud.as().create('/datacenters', { location: 'us/las' });
  const { id } = await (await first.send(`${path}/servers`, serverBody())).json();
  expect(readFileSync(stateFile, 'utf8')).toContain(id);
  const server = await (await first.send(`${path}/servers/${id}?depth=2`)).json();
  const greeting = async () => {
    const socket = connect(first.sshPort, server.entities.nics.items[0].properties.ips[0]);
    const [data] = await once(socket, 'data');
    socket.destroy();
    return String(data);
  };
  expect(await greeting()).toMatch(/^SSH-2/);
  await first.close();

  const second = await start({ stateFile, guests: true });
  expect(second.endpoint).toBe(first.endpoint);
  expect(await greeting()).toMatch(/^SSH-2/);
});

test('a second sandbox on the same state file is told that the port is taken', async () => {
  const stateFile = newStateFile();
  await start({ stateFile });
  await expect(start({ stateFile })).rejects.toThrow(/port is taken/);
});

test.each([
  ['cut short', (text) => text.slice(0, 100), /damaged: it is not JSON/],
  ['altered', (text) => text.replace('sandbox-token', 'other'), /damaged: its checksum/],
  ['of something else', () => '[]', /damaged: it holds no sandbox/],
  ['of a later release', (text) => text.replace('"version":1', '"version":2'), /has version 2/],
])('a state file that is %s is refused and left alone', async (_how, spoil, message) => {
  const stateFile = newStateFile();
  await (await start({ stateFile })).close();
  const spoilt = spoil(readFileSync(stateFile, 'utf8'));
  writeFileSync(stateFile, spoilt);
  await expect(start({ stateFile })).rejects.toThrow(message);
  expect(readFileSync(stateFile, 'utf8')).toBe(spoilt);
});

test('a lost reply closes the connection, and an oversized body is refused', async () => {
  const { cloud, send } = await start();
  cloud.inject({ when: { method: 'POST' }, kind: 'lost-after' });
  await expect(send('/ipblocks', { properties: { location: 'us/las', size: 1 } })).rejects.toThrow(
    'fetch failed',
  );
  expect(cloud.resources('ipblock')).toHaveLength(1);
  expect((await send('/ipblocks', 'x'.repeat(4 * 1024 * 1024))).status).toBe(413);
});
