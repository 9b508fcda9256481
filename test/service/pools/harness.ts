/** The pool engine against the sandbox, on virtual time, with a store that outlives each engine. */
import { expect } from 'vitest';
import { readTemplate } from '../../../service/template/index.ts';
import { memoryStore } from '../../helpers/memory-store.ts';
import { startPools } from '../../helpers/pools.ts';
import { createWorld, endpoint, memoryLedgers } from '../../helpers/world.ts';

export const minute = 60_000;
export const joinToken = 'K10abcdef::server:sesame0123456789';
export const join = { type: 'k3s', endpoint: 'https://127.0.0.1:6443', tokenEnv: 'JOIN_TOKEN' };

export const template = (given = {}) => readTemplate({ name: 'web', min: 0, max: 10, ...given }).template;

/** Every Node is ready as soon as `joins` says so. While `outage` is set, the cluster answers nothing new. */
export function fakeCluster(id = 'cluster-1') {
  const reachable = () => {
    if (cluster.outage) throw new Error(cluster.outage);
  };
  const cluster = {
    identity: { id, route: { server: `https://${id}.example`, kubeconfig: `/etc/${id}.yaml`, context: id } },
    version: async () => 'v1.34.1+k3s1',
    close() {},
    joins: (_id) => true,
    /** What else its Node's status says. */
    traits: (_id) => ({}),
    exists: (_id) => true,
    onDrain: async (_id, _signal, _onWait) => {},
    outage: undefined,
    cordoned: new Set(),
    kept: new Set(),
    drained: [],
    deleted: [],
    /** By owner id. */
    tokens: new Map(),
    endpoint: 'control-plane.test:6443',
    contact: () => ({ ageMs: 0, error: cluster.outage }),
    refresh: async () => reachable(),
    node: (id) =>
      cluster.exists(id)
        ? {
            ready: !cluster.outage && cluster.joins(id),
            keptFromAutoscaler: cluster.kept.has(id),
            cordoned: cluster.cordoned.has(id),
            traits: cluster.labels.get(id),
            ...cluster.traits(id),
          }
        : undefined,
    onChange: () => () => {},
    async drain(id, signal, onWait) {
      reachable();
      cluster.cordoned.add(id);
      await cluster.onDrain(id, signal, onWait);
      cluster.drained.push(id);
    },
    undrain: async (id) => void cluster.cordoned.delete(id),
    keepFromAutoscaler: async (id, keep) => void cluster.kept[keep ? 'add' : 'delete'](id),
    joinEndpoint: async () => cluster.endpoint,
    caHashes: async (type) => [`${type === 'kubeadm' ? 'sha256:' : ''}${'c'.repeat(64)}`],
    async createToken(token, { dryRun } = {}) {
      reachable();
      if (!dryRun) cluster.tokens.set(token.owner, token);
    },
    async deleteToken(owner) {
      reachable();
      cluster.tokens.delete(owner);
    },
    /** The labels and taints of each Node, for the tests that give it some. */
    labels: new Map(),
    async relabel(id, change) {
      reachable();
      const next = cluster.labels.has(id) && change(cluster.labels.get(id));
      if (next) cluster.labels.set(id, next);
      return cluster.labels.get(id);
    },
    deleteNode: async (id) => void cluster.deleted.push(id),
  };
  return cluster;
}

/** A cluster in which no Node has registered. */
export const emptyCluster = (id?) => Object.assign(fakeCluster(id), { exists: () => false });

export function createSite({ cluster, ...options } = {}) {
  const world = createWorld(options);
  const { clock, cloud } = world;
  const documents = new Map();
  const ledgers = memoryLedgers();
  const keys = new Map();
  const warnings = [];
  const env = { JOIN_TOKEN: joinToken };
  let keyCount = 0;

  const site = {
    ...world,
    documents,
    ledgers,
    keys,
    warnings,
    env,
    pools: undefined,
    lose: undefined,
    writes: [],
    /** The names of the nodes that failed, or whose jobs did. */
    troubled: new Set(),
    /** Sees each store write and API call before it happens, and may throw. */
    before: (_what) => {},
    writeMs: (_what) => 1,
    /** May answer an API call in the cloud's place. */
    wrongReply: undefined,

    /** A new process. Once `lose()` is called, nothing that it does has any effect. */
    async start({ only, clock: itsClock = clock, ...given } = {}) {
      const lost = new AbortController();
      const step = (what) => {
        if (!lost.signal.aborted) site.before(what);
        lost.signal.throwIfAborted();
      };
      const write = async (what, apply) => {
        step(what);
        site.writes.push(what);
        await apply();
        await clock.sleep(site.writeMs(what));
      };
      const backend = {
        ...memoryStore(documents, ledgers, write),
        keys: {
          async provide(path) {
            keys.set(path, `ssh-ed25519 key${++keyCount}`);
            return { privateKey: '', publicKey: keys.get(path) };
          },
          discard: async (path) => void keys.delete(path),
        },
        lost: lost.signal,
        close: async () => {},
      };
      const intercept = async (request, deliver) => {
        step(`call ${request.method}`);
        return site.wrongReply?.(request) ?? deliver(request);
      };
      site.lose = () => lost.abort(new Error('deposed'));
      site.pools = await startPools({
        backend,
        storePath: '/store',
        cluster,
        runtime: world.process({ intercept, env, clock: itsClock }),
        access: { token: cloud.token, endpoint },
        logger: {
          debug() {},
          info() {},
          warn({ node }, message) {
            warnings.push(message);
            if (node) site.troubled.add(node);
          },
        },
        passive: Boolean(only),
        ...given,
      });
      if (only) site.pools.drive(only);
      return site.pools;
    },

    async restart(given) {
      await clock.run(site.pools.stop());
      return site.start(given);
    },

    wait: (ms) => clock.run(clock.sleep(ms)),

    async until(condition, limitMs = 180 * minute) {
      const deadline = clock.now() + limitMs;
      const watch = async () => {
        while (!condition()) {
          if (clock.now() > deadline) throw new Error(`Still waiting: ${JSON.stringify(site.nodes())}`);
          await clock.sleep(500);
        }
      };
      await clock.run(watch());
    },

    settle: () => site.until(() => site.pools.list().every(({ settled }) => settled)),

    /** Runs a request alone, and resolves with its changes. */
    ask: async (request) => (await clock.run(request)).changes,

    /** Runs a request, and then the work that follows from it. */
    async do(request) {
      const { changes } = await clock.run(request);
      await site.settle();
      return changes;
    },

    stored: (kind) => [...documents.keys()].filter((path) => path.startsWith(`${kind}/`)),
    view: (name = 'web') => site.pools.get(name),
    nodes: (name = 'web') => site.view(name)?.nodes ?? [],
    states: (name = 'web') => site.nodes(name).map(({ state }) => state),
    servers: () => cloud.resources('server'),
    serversEverMade: () => cloud.history.filter(({ kind }) => kind === 'server'),
    cloudWrites: () => cloud.calls.filter(({ method }) => method !== 'GET'),

    vanish({ serverId }) {
      const [datacenter] = cloud.resources('datacenter');
      cloud.outsider().delete(`/datacenters/${datacenter.id}/servers/${serverId}`);
    },

    powerOff({ serverId }) {
      const [datacenter] = cloud.resources('datacenter');
      cloud.outsider().call('POST', `/datacenters/${datacenter.id}/servers/${serverId}/stop`);
    },

    /** The cloud holds exactly the pool's nodes, each with one disk and one address, and the network that it holds. So does the store. */
    expectExactly(count) {
      const nodes = site.nodes();
      expect(site.states()).toEqual(Array(count).fill('running'));
      const held = site.servers().map(({ id, name, properties }) => [id, name, properties.vmState]);
      expect(held.sort()).toEqual(nodes.map(({ serverId, name }) => [serverId, name, 'RUNNING']).sort());
      const kinds = ['volume', 'ipblock', 'datacenter', 'lan'].map((kind) => cloud.resources(kind).length);
      const isHeld = count > 0 || JSON.parse(documents.get('pool/web') ?? '{}').held !== undefined;
      expect(kinds).toEqual([count, count, Number(isHeld), Number(isHeld)]);
      const owners = nodes.map(({ owner }) => owner).sort();
      expect([...ledgers.files.keys()].sort()).toEqual(owners);
      expect(site.stored('node').sort()).toEqual(owners.map((owner) => `node/${owner}`));
      expect(keys.size).toBe(count);
    },
  };
  return site;
}

/** A site whose pool has been applied and has settled. */
export async function withPool(given = {}, options = {}) {
  const site = createSite(options);
  await site.start();
  await site.do(site.pools.apply(template(given)));
  return site;
}
