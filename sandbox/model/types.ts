/** The API's own `type` names. */
export type Kind =
  | 'datacenter'
  | 'ipblock'
  | 'pcc'
  | 'lan'
  | 'server'
  | 'volume'
  | 'nic'
  | 'firewall-rule'
  | 'natgateway'
  | 'natgateway-rule'
  | 'flow-log'
  | 'security-group'
  | 'loadbalancer'
  | 'networkloadbalancer'
  | 'forwarding-rule'
  | 'applicationloadbalancer'
  | 'label';

export type Verb = 'create' | 'delete' | 'update' | 'power' | 'attach' | 'detach';
export type PowerAction = 'start' | 'stop' | 'reboot' | 'suspend' | 'resume';
export type Properties = Record<string, unknown>;

/** What the cloud knows of a resource and does not show among its properties. */
export interface Hidden {
  sshKeys?: string[];
  imagePassword?: string;
  /** A CUBE's or GPU server's own disk, which goes with the server. */
  templateDisk?: boolean;
  /** The addresses were assigned by the cloud, so a stop may take them away. */
  dynamic?: boolean;
  groups?: string[];
  /** The managed service that delete-protects a LAN. */
  protectedBy?: string;
  sharedWith?: string[];
  lastLanId?: number;
  lastHost?: number;
}

export interface Resource {
  /** Unique for ever. Equal to `id`, except for LANs and labels, whose ids recur. */
  key: string;
  id: string;
  kind: Kind;
  path: string;
  parent?: string;
  /** The key of the datacenter that it is, or is in. */
  datacenter?: string;
  contract: number;
  made: Act;
  modifiedAt: number;
  version: number;
  properties: Properties;
  hidden: Hidden;
  builtAt?: number;
  goneAt?: number;
  /** Lags apply only while this is the world's epoch. */
  epoch: number;
}

/** Who asked for something, and when the cloud accepted it. */
export interface Act {
  user: string;
  userId: string;
  userAgent: string;
  requestId?: string;
  acceptedAt: number;
}

export interface Deletion extends Act {
  at: number;
  cause: 'direct' | 'cascade' | 'failed-create';
  /** The key of the resource whose deletion took this one along. */
  cascadeFrom?: string;
  /** The keys of what was still on the LAN or using the IP block. */
  inUseBy?: string[];
}

export interface HistoryEntry {
  key: string;
  id: string;
  kind: Kind;
  path: string;
  /** The name it was created with. */
  name?: string;
  parent?: string;
  datacenter?: string;
  made: Act & { implicit: boolean };
  builtAt?: number;
  deleted?: Deletion;
}

export type Operation =
  | { verb: 'create'; created: string[] }
  | { verb: 'delete'; deleteVolumes: boolean }
  | { verb: 'update'; properties: Properties; groups?: string[] }
  | { verb: 'power'; action: PowerAction }
  | { verb: 'attach' | 'detach'; volume: string };

export interface CloudRequest {
  id: string;
  act: Act;
  contract: number;
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  operation: Operation;
  target: string;
  targets: { id: string; type: Kind; path: string }[];
  /** Keys that it needs to itself, keys that it shares with others, and keys that it shows as BUSY. */
  locks: string[];
  uses: string[];
  busies: string[];
  duration: number;
  status: 'QUEUED' | 'RUNNING' | 'DONE' | 'FAILED';
  /** Set from the start on a request that is bound to fail. */
  failure?: string;
  held?: boolean;
  dueAt?: number;
  endedAt?: number;
  epoch: number;
}

export function listOf<T = string>(value: unknown): T[] {
  return Array.isArray(value) ? value : [];
}

export function isObject(value: unknown): value is Properties {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
