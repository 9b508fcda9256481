import type { PluginDriver } from './driver.ts';
import { flagList, flagValues, integer, json, nothing, type Payload, state, text } from './payloads.ts';

export const API_VERSION = 1;
export const SERVICE = 'RPCServerDriver';
/** What hosts before docker-machine 0.5.1 call the service. */
export const OLD_SERVICE = 'RpcServerDriver';

export type DriverMethod = Exclude<keyof PluginDriver, 'close'>;

export interface Signature<Argument = unknown, Reply = unknown> {
  argument: Payload<Argument>;
  reply: Payload<Reply>;
}

type SignatureOf<Method> = Method extends (argument: infer Argument) => infer Reply
  ? Signature<Argument, Awaited<Reply>>
  : never;

const action = { argument: nothing, reply: nothing };
const textGetter = { argument: nothing, reply: text };

/** The calls that reach the driver. `GetVersion`, `Heartbeat` and `Close` belong to the connection. */
export const SIGNATURES: Record<DriverMethod, Signature> = {
  driverName: textGetter,
  getCreateFlags: { argument: nothing, reply: flagList },
  setConfigFromFlags: { argument: flagValues, reply: nothing },
  setConfigRaw: { argument: json, reply: nothing },
  getConfigRaw: { argument: nothing, reply: json },
  getMachineName: textGetter,
  getIP: textGetter,
  getIPv6: textGetter,
  getURL: textGetter,
  getSSHHostname: textGetter,
  getSSHUsername: textGetter,
  getSSHKeyPath: textGetter,
  getSSHPort: { argument: nothing, reply: integer },
  getState: { argument: nothing, reply: state },
  preCreateCheck: action,
  create: action,
  remove: action,
  start: action,
  stop: action,
  restart: action,
  kill: action,
} satisfies { [M in DriverMethod]: SignatureOf<PluginDriver[M]> };

/** Driver methods by their Go names, which differ only in the first letter. */
export const DRIVER_METHODS: ReadonlyMap<string, DriverMethod> = new Map(
  (Object.keys(SIGNATURES) as DriverMethod[]).map((name) => [
    name.charAt(0).toUpperCase() + name.slice(1),
    name,
  ]),
);
