/** Real processes that must wait in real time. They share a file, so that all their waits overlap. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { startPlugin } from '../../../rpc/host.ts';
import { startSandbox } from '../../../sandbox/index.ts';
import { computer } from '../../driver/hosts/computer.ts';
import { built } from '../../helpers/built.ts';

vi.setConfig({ maxConcurrency: 8 });

async function checkedMachine(onTestFinished, { inTheirNetwork = false } = {}) {
  const { bundle } = await built();
  const home = mkdtempSync(join(tmpdir(), 'ionos-machine-sigkill-'));
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  const plugins = [];
  onTestFinished(async () => {
    await Promise.all([close(), ...plugins.map((plugin) => plugin.killProcess())]);
    rmSync(home, { recursive: true, force: true });
  });
  async function start(config: object, store: string) {
    const plugin = await startPlugin(process.execPath, [bundle], { env: { HOME: home } });
    plugins.push(plugin);
    await plugin.setConfigRaw(JSON.stringify({ ...config, StorePath: join(home, store) }));
    return plugin;
  }
  const production = cloud.outsider().create('/datacenters', { name: 'production', location: 'us/las' });
  const network = inTheirNetwork && {
    'ionoscloud-datacenter-id': production.id,
    'ionoscloud-lan-id': cloud.outsider().create(`${production.path}/lans`, { public: true }).id,
  };
  cloud.outsider().create('/ipblocks', { name: 'web1', location: 'us/las', size: 1 });
  const theirs = cloud.resources();

  const doomed = await start({ MachineName: 'web1' }, 'first');
  await doomed.setConfigFromFlags({ 'ionoscloud-endpoint': endpoint, 'ionoscloud-token': token, ...network });
  await doomed.preCreateCheck();
  const saved = JSON.parse(await doomed.getConfigRaw());
  return { cloud, theirs, doomed, saved, start, home };
}

test.concurrent.for([
  { moment: 'the IP block is posted', method: 'POST', path: /^\/ipblocks$/, leaves: 'ipblock' },
  { moment: 'the LAN is posted', method: 'POST', path: /\/lans$/, leaves: 'lan' },
  { moment: 'the server is posted', method: 'POST', path: /\/servers$/, leaves: 'server' },
  { moment: 'the server is deleted', method: 'DELETE', path: /\/servers\/[^/]+$/, leaves: 'volume' },
])(
  'killed just after $moment, a machine is removed elsewhere with only the config saved before Create',
  async ({ method, path, leaves }, { onTestFinished }) => {
    const { cloud, theirs, doomed, saved, start, home } = await checkedMachine(onTestFinished);
    const fault = cloud.inject({
      kind: 'lost-after',
      when(call) {
        const isMoment = call.method === method && path.test(call.path);
        if (isMoment) doomed.killProcess();
        return isMoment;
      },
    });
    await expect(doomed.create().then(() => doomed.remove())).rejects.toThrow();
    expect([(await doomed.exited).signal, fault.hits]).toEqual(['SIGKILL', 1]);
    expect(cloud.resources(leaves).length).toBeGreaterThan(
      theirs.filter(({ kind }) => kind === leaves).length,
    );
    rmSync(join(home, 'first'), { recursive: true });

    await (await start(saved, 'second')).remove();

    cloud.settle();
    expect(cloud.resources()).toEqual(theirs);
    expect(cloud.calls.filter((call) => call.method === 'DELETE' && call.onCollection)).toEqual([]);
  },
);

test.concurrent('a plugin that gets the Ctrl-C of its host rolls back before it exits', async ({
  onTestFinished,
}) => {
  const { cloud, theirs, doomed } = await checkedMachine(onTestFinished);
  const fault = cloud.inject({
    kind: 'lost-after',
    when: ({ method, path }) =>
      method === 'POST' && path.endsWith('/lans') && Boolean(doomed.killProcess('SIGINT')),
  });
  await expect(doomed.create()).rejects.toThrow();
  expect([await doomed.exited, fault.hits]).toEqual([{ code: 0, signal: null }, 1]);
  cloud.settle();
  expect(cloud.resources()).toEqual(theirs);
});

test.concurrent('the process rolls back and exits when its host dies mid-Create', async ({
  onTestFinished,
}) => {
  const { cloud, theirs, doomed } = await checkedMachine(onTestFinished, { inTheirNetwork: true });
  const exit = new Promise((resolve) => {
    // A rule that never strikes, to learn of the call before it is answered.
    const when = ({ method, path }) => {
      if (method === 'POST' && path.endsWith('/servers')) resolve(doomed.disconnect());
      return false;
    };
    cloud.inject({ when, kind: 'refused' });
  });
  await expect(doomed.create()).rejects.toThrow();
  expect(await exit).toEqual({ code: 0, signal: null });
  expect(cloud.history.map(({ kind }) => kind)).toContain('server');
  expect(cloud.resources().map(({ path }) => path)).toEqual(theirs.map(({ path }) => path));
});

test.concurrent('a create that waits for cloud-init logs in as the user that the user data made', async ({
  onTestFinished,
}) => {
  const { run } = await computer(onTestFinished);
  const { stderr } = await run('ionos-machine', 'create web1 --wait-for-cloud-init --ssh-user deploy');
  expect(stderr).toMatch(/Waiting for cloud-init\nServer web1 is running/);
});

test.concurrent("a create whose cloud-init fails is rolled back, with the guest's reason", async ({
  onTestFinished,
}) => {
  const { run, sandbox } = await computer(onTestFinished);
  const unknownPart = btoa('Content-Type: multipart/mixed; boundary=b\n\n--b\n\nhello\n--b--\n');
  const { stderr } = await run(
    'ionos-machine',
    `create web1 --wait-for-cloud-init --cloud-init-b64 ${unknownPart}`,
    1,
  );
  expect(stderr).toMatch(/^error: cloud-init failed on 127.*Unhandled non-multipart.*rolled back/m);
  expect(sandbox.cloud.resources()).toEqual([]);
});
