/** Real processes: plugins as a host drives them, commands, and what Linux says that they used. */
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { startPlugin } from '../../rpc/host.ts';
import type { Sandbox } from '../../sandbox/index.ts';
import { flagValues } from '../driver/hosts/rancher-machine.ts';
import type { Driver } from './bench.ts';

/** Built from nothing, so that no credential, endpoint or proxy of the user's reaches a driver. */
export function environment({ endpoint, token }: Sandbox, home: string) {
  return {
    PATH: process.env.PATH,
    HOME: home,
    MACHINE_STORAGE_PATH: home,
    IONOS_API_URL: endpoint,
    IONOSCLOUD_ENDPOINT: endpoint,
    IONOSCLOUD_TOKEN: token,
  };
}

export async function run(command: string, args: string[], env: NodeJS.ProcessEnv) {
  return (await promisify(execFile)(command, args, { env, maxBuffer: 2 ** 28 })).stdout;
}

const msPerTick = 10;

export function usageOf(pid: number) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const mib = (field: string) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(status)[1]) / 1024;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').slice(11);
  return { mib: mib('VmRSS'), peakMib: mib('VmHWM'), cpuMs: (Number(user) + Number(system)) * msPerTick };
}

/** A computer with docker-machine's store. Each command starts a plugin of its own. */
export function hostOf(driver: Driver, sandbox: Sandbox, home: string) {
  const env = environment(sandbox, home);

  async function command(config: string, work) {
    const plugin = await startPlugin(driver.path, [], { env });
    try {
      await plugin.setConfigRaw(config);
      const result = await work(plugin);
      return { result, config: await plugin.getConfigRaw(), ...usageOf(plugin.pid) };
    } finally {
      await plugin.close();
    }
  }

  function create(name: string) {
    mkdirSync(join(home, 'machines', name), { recursive: true });
    // A driver that lacks the endpoint flag is refused here, before it can call the real API.
    const flags = [`--ionoscloud-endpoint=${sandbox.endpoint}`, `--ionoscloud-token=${sandbox.token}`];
    return command(JSON.stringify({ MachineName: name, StorePath: home }), async (plugin) => {
      await plugin.setConfigFromFlags(flagValues(await plugin.getCreateFlags(), flags));
      await plugin.preCreateCheck();
      await plugin.create();
    });
  }

  return {
    env,
    create,
    state: (config: string) => command(config, (plugin) => plugin.getState()),
    remove: (config: string) => command(config, (plugin) => plugin.remove()),
  };
}
