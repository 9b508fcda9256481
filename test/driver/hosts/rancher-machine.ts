/** What rancher-machine asks of a plugin in an RKE2 or K3s job, call for call. */
import { gzipSync } from 'node:zlib';
import { stringify } from 'yaml';
import type { RemoteDriver } from '../../../rpc/host.ts';
import type { Flag, FlagValues } from '../../../rpc/index.ts';

type Plugin = Omit<RemoteDriver, 'close'> & { close(): Promise<unknown> };

export interface Pod {
  env: Record<string, string>;
  storePath: string;
  /** Starts a plugin, which is given the host's whole command line. */
  start(argv: string[]): Promise<Plugin>;
  /** Returns the path as the plugin sees it. */
  writeTemporary(text: string): string;
}

/** The Secret that outlives the pods. It holds the machine's folder and nothing else of the store. */
export interface MachineSecret {
  config?: string;
}

export const installScript = 'curl -fL https://rancher.test/system-agent-install.sh | sh\n';
export const installPath = '/usr/local/custom_script/install.sh';

const commandLine = (name: string, ...rest: string[]) => [
  ...['rancher-machine', '--secret-namespace=fleet-default', `--secret-name=${name}-machine-state`],
  ...[...rest, name],
];

const blankConfig = (MachineName: string, StorePath = '') =>
  JSON.stringify({ IPAddress: '', MachineName, SSHUser: '', SSHPort: 0, SSHKeyPath: '', StorePath });

/** A machine config's fields as arguments. Empty and false ones are left out. */
export function argumentsOf(fields: object): string[] {
  const all = Object.entries(fields).flatMap(([field, value]) => {
    const flag = `--ionoscloud-${field.replace(/([a-z])([A-Z])/g, '$1-$2').toLowerCase()}`;
    return [value].flat().flatMap((item) => (item === true ? flag : item ? `${flag}=${item}` : []));
  });
  return all.sort();
}

/** A value for every declared flag: from the arguments, else the environment, else its default. */
export function flagValues(flags: Flag[], args: string[], env: Record<string, string> = {}): FlagValues {
  const given = args.map((argument) => /^--([^=]+)(?:=(.*))?$/s.exec(argument).slice(1));
  const unknown = given.find(([name]) => !flags.some((flag) => flag.name === name));
  if (unknown) throw new Error(`flag provided but not defined: -${unknown[0]}`);
  const values = flags.map((flag) => {
    const texts = given.filter(([name]) => name === flag.name).map(([, text]) => text);
    if (flag.type === 'bool') return [flag.name, texts.length > 0];
    if (flag.type === 'stringSlice') return [flag.name, texts.length > 0 ? texts : flag.default];
    const value = texts.at(-1) ?? env[flag.envVar] ?? flag.default;
    return [flag.name, flag.type === 'int' ? Number(value) : value];
  });
  return { 'swarm-master': false, 'swarm-host': 'tcp://0.0.0.0:3376', ...Object.fromEntries(values) };
}

export const userDataFlag = (flags: Flag[]) =>
  flags.find(({ name }) => /user-data|userdata|custom-data|cloud-config/.test(name))?.name;

/** The file in which rancher-machine hands its install script to the driver. */
export function rancherUserData(hostname: string, script = installScript): string {
  const content = gzipSync(script).toString('base64');
  const file = { content, encoding: 'gzip+b64', path: installPath, permissions: '0644' };
  return `#cloud-config\n${stringify({ hostname, runcmd: [`sh ${installPath}`], write_files: [file] })}`;
}

/** Every plugin that a command opens stays up until the command ends. */
async function command<Value>(
  pod: Pod,
  argv: string[],
  work: (open: (config: string) => Promise<Plugin>) => Promise<Value>,
): Promise<Value> {
  const plugins: Plugin[] = [];
  try {
    return await work(async (config) => {
      const plugin = await pod.start(argv);
      plugins.push(plugin);
      await plugin.setConfigRaw(config);
      await plugin.getMachineName();
      return plugin;
    });
  } finally {
    for (const plugin of plugins) await plugin.close();
  }
}

/** Resolves with whether the host would go on to run the install script over SSH. */
export function createJob(pod: Pod, secret: MachineSecret, name: string, fields: object) {
  const args = argumentsOf(fields);
  const own = ['create', '--driver=ionoscloud', '--custom-install-script=/run/secrets/machine/value'];
  return command(pod, commandLine(name, ...own, ...args), async (open) => {
    const flags = await (await open(blankConfig('temp-driver-loader'))).getCreateFlags();
    const plugin = await open(blankConfig(name, pod.storePath));
    const values = flagValues(flags, args, pod.env);
    const carrier = userDataFlag(await plugin.getCreateFlags());
    if (carrier) values[carrier] = pod.writeTemporary(rancherUserData(name));
    await plugin.setConfigFromFlags(values);
    await plugin.preCreateCheck();
    secret.config = await plugin.getConfigRaw();
    await plugin.create();
    secret.config = await plugin.getConfigRaw();
    const state = await plugin.getState();
    if (state !== 'Running') throw new Error(`the machine is ${state}`);
    return { scriptOverSsh: !userDataFlag(await plugin.getCreateFlags()) };
  });
}

/** Forgets the machine when Remove succeeds, or when its error says "not found". */
export function removeJob(pod: Pod, secret: MachineSecret, name: string) {
  return command(pod, commandLine(name, 'rm', '-y', '--update-config'), async (open) => {
    await open(secret.config);
    await (await open(blankConfig('temp-driver-loader'))).getCreateFlags();
    await (await open(secret.config)).remove().catch((error) => {
      if (!/not found/i.test(error.message)) throw error;
    });
    secret.config = undefined;
  });
}
