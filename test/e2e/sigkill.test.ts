import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'vitest';
import { startPlugin } from '../../rpc/host.ts';
import { startSandbox } from '../../sandbox/index.ts';
import { built } from '../support/built.ts';

async function checkedMachine(onTestFinished) {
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
  cloud.outsider().create('/datacenters', { name: 'production', location: 'us/las' });
  cloud.outsider().create('/ipblocks', { name: 'web1', location: 'us/las', size: 1 });
  const theirs = cloud.resources();

  const doomed = await start({ MachineName: 'web1' }, 'first');
  await doomed.setConfigFromFlags({ 'ionoscloud-endpoint': endpoint, 'ionoscloud-token': token });
  await doomed.preCreateCheck();
  const saved = JSON.parse(await doomed.getConfigRaw());
  return { cloud, theirs, doomed, saved, start, home };
}

// A removal that has no ledger waits for writes still on their way, so the cases run side by side.
test.concurrent.for([
  { moment: 'the IP block is posted', method: 'POST', path: /^\/ipblocks$/, leaves: 'ipblock' },
  { moment: 'the LAN is posted', method: 'POST', path: /\/lans$/, leaves: 'lan' },
  { moment: 'the server is posted', method: 'POST', path: /\/servers$/, leaves: 'server' },
  { moment: 'the server is deleted', method: 'DELETE', path: /\/servers\/[^/]+$/, leaves: 'volume' },
])(
  'killed just after $moment, a machine is removed elsewhere with only the config saved before Create',
  async ({ method, path, leaves }, { expect, onTestFinished }) => {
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
  expect,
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
