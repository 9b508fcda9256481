import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import ssh2 from 'ssh2';
import { expect, onTestFinished, test } from 'vitest';
import { waitForCloudInit } from '../../driver/lifecycle/cloud-init-wait.ts';

const privateKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
  type: 'sec1',
  format: 'pem',
});

/** Each connection gets the next turn: 'refuse', 'reboot', 'hang' or [status, output]. The wait ends after the last. */
async function machine(...turns) {
  const commands = [];
  const controller = new AbortController();
  const server = new ssh2.Server({ hostKeys: [privateKey] }, (client) => {
    const turn = turns.shift();
    client.on('error', () => {});
    client.on('authentication', (attempt) => (turn === 'refuse' ? attempt.reject([]) : attempt.accept()));
    client.on('session', (session) =>
      session().on('exec', (accept, _reject, { command }) => {
        commands.push(command);
        const channel = accept();
        if (turn === 'reboot') return client.end();
        if (turn === 'hang') return controller.abort();
        channel.write(turn[1]);
        channel.exit(turn[0]);
        channel.end();
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  let now = 0;
  const clock = {
    now: () => now,
    async sleep(ms, signal) {
      if (!signal.aborted) now += ms;
      if (turns.length === 0) controller.abort();
      signal.throwIfAborted();
    },
  };
  const { port } = server.address();
  return {
    commands,
    target: { address: '127.0.0.1', port, user: 'root', privateKey, clock, signal: controller.signal },
  };
}

test.each([0, 2])('exit status %i means finished', async (status) => {
  const { target, commands } = await machine([status, 'status: done\n']);
  await waitForCloudInit(target);
  expect(commands).toEqual(['cloud-init status --wait --long']);
});

test("a failure carries cloud-init's text, as one plain line", async () => {
  const { target } = await machine([1, '....\nstatus: error\nerrors:\n\t- runcmd\u001b failed\n']);
  await expect(waitForCloudInit(target)).rejects.toThrow(/127.0.0.1: status: error errors: - runcmd failed$/);
});

test('an image without cloud-init is named as the cause', async () => {
  const { target } = await machine([127, 'not found']);
  await expect(waitForCloudInit(target)).rejects.toThrow('does not have it');
});

test('the wait outlasts a refused key and a reboot', async () => {
  const { target, commands } = await machine('refuse', 'reboot', [0, 'status: done\n']);
  await waitForCloudInit(target);
  expect(commands).toHaveLength(2);
});

test('an abort reports the last problem', async () => {
  const { target } = await machine('refuse', 'refuse');
  await expect(waitForCloudInit(target)).rejects.toThrow(/after 6 s: .*authentication/);
});

test('an abort ends a command that is still waiting', async () => {
  const { target } = await machine('hang');
  await expect(waitForCloudInit(target)).rejects.toThrow('it had not finished');
});

test('an unreadable key fails at once', async () => {
  const { target } = await machine();
  await expect(waitForCloudInit({ ...target, privateKey: 'nonsense' })).rejects.toThrow('key is unreadable');
});
