/** The driver and the sandbox in one process, on virtual time, with no file and no socket. */
import { createCloud, type HttpRequest, type Send } from '../../cloud-client/index.ts';
import { type LedgerStore, Machine, type Options, type Runtime } from '../../driver/index.ts';
import { parseLedger } from '../../driver/ledger/format.ts';
import { userAgent } from '../../driver/runtime.ts';
import { type CloudOptions, SandboxCloud } from '../../sandbox/index.ts';
import { createVirtualClock } from './virtual-clock.ts';

export const endpoint = 'http://127.0.0.1:1/cloudapi/v6';

export const publicKey = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHg5cBtM3oLBR1VXcVJ0yvZ0nS3mWm3kQ0Zt0m8o7Qy1';

export const usualDelays = {
  'datacenter.create': 1000,
  'ipblock.create': 1000,
  'lan.create': 6000,
  'server.create': 45_000,
  'server.delete': 12_000,
  update: 1000,
  default: 4000,
};

export function seededRandom(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  return () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** One computer's disk. */
export function memoryLedgers(): LedgerStore & { files: Map<string, string> } {
  const files = new Map<string, string>();
  const cancelled = new Set<string>();
  let installation: string | undefined;
  return {
    files,
    async installation(proposal) {
      installation ??= proposal;
      return installation;
    },
    owners: async () => [...files.keys()],
    load: async (owner) =>
      files.has(owner) ? (parseLedger(JSON.parse(files.get(owner))) ?? 'damaged') : undefined,
    save: async (ledger) => void files.set(ledger.owner, JSON.stringify(ledger)),
    delete: async (owner) => void files.delete(owner),
    cancel: async (owner) => void cancelled.add(owner),
    isCancelled: async (owner) => cancelled.has(owner),
  };
}

export interface ProcessOptions extends Partial<Runtime> {
  /** Sees each call of this process, and decides whether and when it reaches the cloud. */
  intercept?: (request: HttpRequest, deliver: Send) => ReturnType<Send>;
}

export function createWorld({
  latencyMs = 40,
  seed = 1,
  startAt = Date.parse('2026-01-05T10:00:00Z'),
  ...options
}: CloudOptions & { latencyMs?: number; startAt?: number } = {}) {
  const clock = createVirtualClock(startAt);
  const cloud = new SandboxCloud({ now: () => clock.now(), seed, delays: usualDelays, ...options });
  const random = seededRandom(seed);
  const said: string[] = [];

  const deliver: Send = async ({ method, url, headers, body, signal }) => {
    if (latencyMs > 0) await clock.sleep(latencyMs / 2, signal);
    const reply = cloud.handle({ method, url: url.replace(/^https?:\/\/[^/]+/, ''), headers, body });
    if (latencyMs > 0) await clock.sleep(latencyMs / 2, signal);
    if (reply.dropped) throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
    return reply;
  };

  /** A process of its own: its own client and, unless `ledgers` is given, its own disk. */
  function process({ intercept, ...given }: ProcessOptions = {}): Runtime {
    const clouds = new Map();
    const send: Send = intercept ? (request) => intercept(request, deliver) : deliver;
    return {
      clock,
      random,
      env: {},
      ledgers: memoryLedgers(),
      keys: { provide: async (_path, existing) => existing ?? { privateKey: '', publicKey } },
      logger: { debug() {} },
      say: (line) => said.push(line),
      connect(access) {
        const key = JSON.stringify(access);
        if (!clouds.has(key))
          clouds.set(
            key,
            createCloud({
              ...access,
              userAgent,
              clock: given.clock ?? clock,
              random,
              send,
              onCall: given.onCall,
            }),
          );
        return clouds.get(key);
      },
      ...given,
    };
  }

  const define = (name: string, given: Partial<Options> = {}, runtime = process()) =>
    Machine.define(
      { name, storePath: '/store', options: { token: cloud.token, endpoint, ...given } },
      runtime,
    );

  /** As a host does it: check, save, create, save. */
  async function create(name: string, given: Partial<Options> = {}, runtime = process()) {
    const machine = define(name, given, runtime);
    await machine.check();
    const before = JSON.parse(JSON.stringify(machine.config()));
    await machine.create();
    return { machine, runtime, before, config: JSON.parse(JSON.stringify(machine.config())) };
  }

  const remove = (config: unknown, runtime = process()) => Machine.fromConfig(config, runtime).remove();

  /** What exists, as `kind name`, without labels. */
  const inventory = () =>
    cloud
      .resources()
      .filter(({ kind }) => kind !== 'label')
      .map(({ kind, properties }) => `${kind} ${String(properties.name ?? '').replace(/ im1-\S+/, '')}`)
      .sort();

  return { clock, cloud, random, said, run: clock.run, process, define, create, remove, inventory };
}
