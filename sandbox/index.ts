import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { apiPath } from './api/exchange.ts';
import { type CloudOptions, SandboxCloud } from './cloud.ts';
import type { Guests } from './guest/index.ts';
import { listenOnLoopback } from './http.ts';
import { type Delay, millisecondsOf } from './settings.ts';
import { readStateFile, type SavedSandbox, writeStateFile } from './state-file.ts';

export { type FaultKind, faultKinds } from './api/faults.ts';
export { type CloudOptions, SandboxCloud } from './cloud.ts';
export { defaultContract } from './model/accounts.ts';
export type { HistoryEntry } from './model/types.ts';
export { type Delays, unknownChoices } from './settings.ts';

export interface SandboxOptions extends CloudOptions {
  /** Default for both: the state file's, or else a free one. */
  port?: number;
  sshPort?: number;
  stateFile?: string;
  /** Whether servers answer over SSH and TLS. Default true. */
  guests?: boolean;
  /** Added to every call, half before it takes effect and half after. */
  latency?: Delay;
}

export interface Sandbox {
  /** `http://127.0.0.1:<port>/cloudapi/v6` */
  endpoint: string;
  token: string;
  /** 0 without guests. */
  sshPort: number;
  cloud: SandboxCloud;
  close(): Promise<void>;
}

/** How often guests and the state file catch up with requests that nobody polls. */
const catchUpMs = 250;

async function guestsFor(
  options: SandboxOptions,
  saved: SavedSandbox | undefined,
): Promise<Guests | undefined> {
  if (options.guests === false) return undefined;
  const { startGuests } = await import('./guest/index.ts');
  return startGuests({
    sshPort: options.sshPort || saved?.sshPort,
    hostKey: saved?.hostKey,
    state: saved?.guests,
    distinctAddresses: options.addresses === 'single' ? false : undefined,
  });
}

/** Serves a `SandboxCloud` over HTTP on 127.0.0.1. */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  const { stateFile, latency = 0 } = options;
  const saved = stateFile === undefined ? undefined : await readStateFile(stateFile);
  const guests = await guestsFor(options, saved);
  const cloud = new SandboxCloud({
    ...options,
    addresses: guests?.distinctAddresses === false ? 'single' : options.addresses,
    state: saved?.cloud ?? options.state,
  });

  let savedRevision = -1;
  async function write(): Promise<void> {
    if (stateFile === undefined) return;
    const { revision } = cloud;
    const ofGuests = guests && {
      sshPort: guests.sshPort,
      hostKey: guests.hostKey,
      guests: guests.snapshot(),
    };
    await writeStateFile(stateFile, { ...saved, ...ofGuests, port, cloud: cloud.snapshot() });
    savedRevision = revision;
  }

  let saving = Promise.resolve();
  /** One write at a time, so that an older state never replaces a newer one. */
  function save(evenIfUnchanged = false): Promise<void> {
    const next = () => (evenIfUnchanged || cloud.revision !== savedRevision ? write() : undefined);
    saving = saving.then(next, next);
    return saving;
  }

  let synced = { revision: -1, facts: '', done: Promise.resolve() };
  function syncGuests(): Promise<void> {
    const { revision } = cloud;
    if (!guests || revision === synced.revision) return synced.done;
    const current = cloud.guests();
    const facts = JSON.stringify(current);
    synced = { revision, facts, done: facts === synced.facts ? synced.done : guests.sync(current) };
    return synced.done;
  }

  /** Awaited before each reply, so that what a reply reports is already on disk and reachable. */
  async function catchUp(): Promise<void> {
    await save();
    try {
      await syncGuests();
    } catch (error) {
      synced = { revision: -1, facts: '', done: Promise.resolve() };
      throw error;
    }
  }

  let isClosed = false;
  const server = await listenOnLoopback(options.port || saved?.port || 0, async (call) => {
    const eachWay = millisecondsOf(latency) / 2;
    if (eachWay > 0) await sleep(eachWay);
    if (isClosed) return { dropped: true };
    const outcome = cloud.handle(call);
    await catchUp();
    if (eachWay > 0) await sleep(eachWay);
    return outcome;
  });
  const { port } = server.address() as AddressInfo;
  // A failure here comes up again in the next call, which has someone to tell.
  const timer = setInterval(() => catchUp().catch(() => {}), catchUpMs).unref();

  async function stop(lastStep?: () => Promise<void>): Promise<void> {
    if (isClosed) return;
    isClosed = true;
    clearInterval(timer);
    try {
      await lastStep?.();
    } finally {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await Promise.all([closed, guests?.close()]);
    }
  }

  try {
    await catchUp();
  } catch (error) {
    await stop();
    throw error;
  }
  const endpoint = `http://127.0.0.1:${port}${apiPath}`;
  return {
    endpoint,
    token: cloud.token,
    sshPort: guests?.sshPort ?? 0,
    cloud,
    close: () => stop(() => save(true)),
  };
}
