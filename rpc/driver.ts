/** A create option as the host lists it. The protocol has no default for a boolean: it is always false. */
export type Flag =
  | { type: 'string'; name: string; usage: string; envVar: string; default: string }
  | { type: 'int'; name: string; usage: string; envVar: string; default: number }
  | { type: 'bool'; name: string; usage: string; envVar: string }
  | { type: 'stringSlice'; name: string; usage: string; envVar: string; default: string[] };

/** Option values by flag name, with the host's own flags among them. The object has no prototype. */
export type FlagValues = Record<string, string | number | boolean | string[] | null>;

export type MachineState =
  'None' | 'Running' | 'Paused' | 'Saved' | 'Stopped' | 'Stopping' | 'Starting' | 'Error' | 'Timeout';

type Awaitable<T> = T | Promise<T>;

/** What a host can ask of a driver. Calls may overlap. A thrown error's message is what the host shows. */
export interface PluginDriver {
  driverName(): Awaitable<string>;
  getCreateFlags(): Awaitable<Flag[]>;
  setConfigFromFlags(values: FlagValues): Awaitable<void>;
  setConfigRaw(json: string): Awaitable<void>;
  getConfigRaw(): Awaitable<string>;
  getMachineName(): Awaitable<string>;
  getIP(): Awaitable<string>;
  getIPv6(): Awaitable<string>;
  getURL(): Awaitable<string>;
  getSSHHostname(): Awaitable<string>;
  getSSHUsername(): Awaitable<string>;
  getSSHKeyPath(): Awaitable<string>;
  getSSHPort(): Awaitable<number>;
  getState(): Awaitable<MachineState>;
  preCreateCheck(): Awaitable<void>;
  create(): Awaitable<void>;
  remove(): Awaitable<void>;
  start(): Awaitable<void>;
  stop(): Awaitable<void>;
  restart(): Awaitable<void>;
  kill(): Awaitable<void>;
  /** Called once when the host sends Close or is gone. Awaited before the Close reply and before exit. */
  close(): Awaitable<void>;
}

export interface PluginHost {
  /** One progress line for the user (split at newlines, clipped under the host's line limit; never throws). */
  say(line: string): void;
}
