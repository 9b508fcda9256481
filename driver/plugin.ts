/** The driver as docker-machine, Rancher and GitLab Runner see it. */
import { isIPv6 } from 'node:net';
import { CloudError } from '../cloud-client/index.ts';
import type { Flag, PluginDriver, PluginHost } from '../rpc/index.ts';
import { systemClock } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { parseJson } from '../support/json.ts';
import { printable, printableLines, withoutSecrets } from '../support/printable.ts';
import { type PowerState, ServerGoneError } from './lifecycle/power.ts';
import { Machine } from './machine.ts';
import { credentialOptions } from './options/caller.ts';
import { dockerPort } from './options/firewall.ts';
import { withCurrentNames } from './options/former.ts';
import { acceptedOptions, type Options, optionTable } from './options/table.ts';
import { withoutNotFound } from './run/cloud-errors.ts';
import { describeLine } from './run/receipt.ts';
import type { Runtime } from './runtime.ts';
import { keyPathOf, type MachineConfig, parseConfig, readOptions } from './store/config.ts';

/** How long a rollback may go on once the host has left. */
const lastRollbackMs = 120_000;
const secondLookMs = 1000;

const flags = acceptedOptions.map(
  ({ flag, type, usage, envVar, default: fallback }) =>
    ({ name: flag, type, usage, envVar, default: fallback }) as Flag,
);

/** Only a server that is really gone may be reported in the words that make Rancher forget a machine. */
async function guarded<Value>(work: () => Promise<Value>): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof ServerGoneError
      ? error
      : new Error(printableLines(withoutSecrets(withoutNotFound(messageOf(error)))));
  }
}

/** The client has already repeated what it reports as unavailable or throttled. */
function deservesSecondLook(error: unknown): boolean {
  if (error instanceof ServerGoneError) return true;
  return error instanceof CloudError && error.kind !== 'unavailable' && error.kind !== 'throttled';
}

/**
 * A host passes its variables on as flags. A credential that came that way is not stored, except under Rancher, which
 * forgets a machine whose removal fails. Without the stored one it would fail after going back to IONOS's driver, or
 * after the cloud credential is changed to another contract's. Rancher keeps the config in a Secret, beside its own
 * copy of the credential.
 */
function withoutVariableCredentials(options: Options, env: Runtime['env']): Options {
  if (options.rancherProvisionUserData) return options;
  const fromVariables = optionTable.filter(
    ({ name, envVar }) => credentialOptions.includes(name) && options[name] === env[envVar],
  );
  return { ...options, ...Object.fromEntries(fromVariables.map(({ name }) => [name, ''])) };
}

/** Rancher makes a lone IPv6Address the node's only node-ip, which breaks an IPv4 cluster. With none, the node finds its own. */
function withoutLoneIpv6(config: MachineConfig): MachineConfig {
  return config.RKEProvisionUserData && !config.PrivateIPAddress
    ? { ...config, IPv6Address: undefined }
    : config;
}

export function createPluginDriver(host: PluginHost, given: Partial<Runtime> = {}): PluginDriver {
  const say = (line: string): void => host.say(printable(withoutSecrets(line)));
  const runtime = { say, ...given };
  const { clock = systemClock, env = process.env } = given;
  const leaving = new AbortController();
  const halting = new AbortController();
  const { signal } = leaving;
  let fromHost: MachineConfig = parseConfig({});
  let current: Machine | undefined;
  let running: Promise<unknown> = Promise.resolve();
  let scriptGoesOverSsh = false;

  // Opened on first use, so that a config with one bad value can still answer for its name.
  const machine = (): Machine => {
    current ??= Machine.fromConfig(fromHost, runtime);
    return current;
  };
  const config = (): MachineConfig => (current ? { ...fromHost, ...current.config() } : fromHost);
  const track = (work: () => Promise<void>): Promise<void> => {
    const guardedWork = guarded(work);
    running = Promise.allSettled([running, guardedWork]);
    return guardedWork;
  };
  // Hosts discard a machine after one failed look at it, so even a plain refusal is not taken at its word.
  const state = (): Promise<PowerState> =>
    guarded(async () => {
      try {
        return await machine().state({ signal });
      } catch (error) {
        if (!deservesSecondLook(error)) throw error;
        await clock.sleep(secondLookMs, signal);
        return machine().state({ signal });
      }
    });
  const known = (address: string | undefined, family: string): string => {
    if (!address) throw new Error(`${fromHost.MachineName} has no ${family} address`);
    return address;
  };

  return {
    driverName: () => 'ionoscloud',
    // Rancher asks again after Create, and runs its script over SSH only if no flag is then named for user data.
    getCreateFlags: () => flags.filter(({ name }) => !(scriptGoesOverSsh && /user-?data/.test(name))),
    setConfigRaw(json) {
      fromHost = parseConfig(parseJson(json));
      current = undefined;
    },
    setConfigFromFlags(values) {
      const named = withCurrentNames(
        Object.fromEntries(acceptedOptions.map(({ name, flag }) => [name, values[flag]])),
      );
      const options = readOptions(
        ({ name }) => named[name],
        ({ flag, type }) => new Error(`--${flag} must be of type ${type}`),
      );
      const swarm = {
        SwarmMaster: values['swarm-master'] ?? false,
        SwarmHost: values['swarm-host'] ?? '',
        SwarmDiscovery: values['swarm-discovery'] ?? '',
      };
      fromHost = { ...fromHost, ...swarm };
      current = Machine.define(
        {
          name: fromHost.MachineName,
          storePath: fromHost.StorePath,
          options: withoutVariableCredentials(options, env),
          underHost: true,
        },
        runtime,
      );
    },
    getConfigRaw: () => JSON.stringify(fromHost.IPv6Address ? config() : withoutLoneIpv6(config())),
    getMachineName: () => fromHost.MachineName,
    getIP: () => known(config().IPAddress, 'IP'),
    getIPv6: () => known(config().IPv6Address, 'IPv6'),
    getSSHHostname: () => known(config().IPAddress, 'IP'),
    getSSHUsername: () => String(config().SSHUser || 'root'),
    getSSHPort: () => config().SSHPort || 22,
    getSSHKeyPath: () => config().SSHKeyPath || keyPathOf(fromHost.StorePath, fromHost.MachineName),
    getState: state,
    async getURL() {
      if ((await state()) !== 'Running') throw new Error('Host is not running');
      const address = known(config().IPAddress, 'IP');
      return `tcp://${isIPv6(address) ? `[${address}]` : address}:${dockerPort}`;
    },
    async preCreateCheck() {
      for (const warning of (await machine().check({ signal })).warnings) say(`Warning: ${warning}`);
    },
    create: () =>
      track(async () => {
        await machine().create({ signal, halt: halting.signal });
        const { AppendRKECloudInit, RKEProvisionUserData } = config();
        scriptGoesOverSsh = !(AppendRKECloudInit && RKEProvisionUserData);
      }),
    remove: () =>
      track(async () => {
        const receipt = await machine().remove({ signal: halting.signal });
        for (const line of receipt.filter(({ action }) => action === 'keep')) say(describeLine(line));
      }),
    start: () => guarded(() => machine().power('start', { signal })),
    stop: () => guarded(() => machine().power('stop', { signal })),
    kill: () => guarded(() => machine().power('stop', { signal })),
    restart: () => guarded(() => machine().power('restart', { signal })),
    async close() {
      leaving.abort(new Error('the host has gone'));
      await Promise.race([running, clock.sleep(lastRollbackMs, halting.signal)]);
      halting.abort(new Error('the host has gone'));
      await running;
    },
  };
}
