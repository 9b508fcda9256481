/** The real `ionos-machine serve`: it grows a pool in a cloud without delays, and then has nothing to do. */
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { newKeyPair } from '../../../driver/store/ssh-key.ts';
import { connectAutoscaler } from '../../service/autoscaler/client.ts';
import { type Bench, expectCount, measure, quantile, withSandbox } from '../bench.ts';
import { latencyMs } from '../model.ts';
import { environment, usageOf } from '../processes.ts';
import { recordGrowth } from './growth.ts';

const idleMinutes = 2;
const growthLimitMs = 10 * 60_000;

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** A datacenter of the user's, with a load balancer whose rule has no target yet. */
function addBalancer(cloud) {
  const owner = cloud.as();
  const datacenter = owner.create('/datacenters', { name: 'shop', location: 'de/fra' });
  for (const name of ['front', 'back']) owner.create(`${datacenter.path}/lans`, { name, public: false });
  const listener = { listenerIp: '127.0.0.8', listenerPort: 443 };
  const rule = { name: 'https', algorithm: 'ROUND_ROBIN', protocol: 'TCP', ...listener, targets: [] };
  owner.create(
    `${datacenter.path}/networkloadbalancers`,
    { name: 'ingress', listenerLan: 1, targetLan: 2 },
    { forwardingrules: [{ properties: rule }] },
  );
  return datacenter.id;
}

/** A private LAN holds about 500 servers, so only this share of the nodes is behind the balancer. */
const balancedShare = 0.4;

const plainPool = (size: number, machine) => [{ name: 'web', min: 0, max: size, size, machine }];

/** Every key is on that gives an idle pool without a cluster something to watch. */
function poolsWithFeatures(total: number, given, cloud) {
  const machine = { ...given, datacenterId: addBalancer(cloud) };
  const pool = (name, size) => ({
    name,
    min: 0,
    max: size,
    size,
    // Together they make 100 at once, as one pool would.
    parallel: (100 * size) / total,
    machine,
    zones: ['ZONE_1', 'ZONE_2'],
    maxAge: '30d',
    window: { schedule: '0 2 * * sat', duration: '3h', timeZone: 'Europe/Berlin' },
  });
  const balanced = {
    ...pool('edge', total * balancedShare),
    machine: { ...machine, additionalLans: ['back'] },
    loadBalancers: [{ name: 'ingress', rule: 'https', port: 30443 }],
  };
  return [pool('web', total - balanced.size), balanced];
}

async function startService(bench: Bench, sandbox, size: number, poolsOf) {
  const home = bench.scratch();
  const [file, sshKeyPath, log] = ['pool.json', 'key', 'log'].map((name) => join(home, name));
  // Making a thousand RSA keys would hide everything else in the processor time.
  writeFileSync(sshKeyPath, (await newKeyPair()).privateKey);
  const pools = poolsOf(size, { sshKeyPath }, sandbox.cloud);
  writeFileSync(file, JSON.stringify(pools));
  const balanced = pools.find(({ loadBalancers }) => loadBalancers)?.size ?? 0;
  const port = await freePort();
  const args = [
    'serve',
    file,
    '--listen',
    '127.0.0.1:0',
    '--grpc-listen',
    `127.0.0.1:${port}`,
    '--grpc-insecure',
  ];
  const output = openSync(log, 'a');
  const child = spawn(bench.cli, args, {
    env: { ...environment(sandbox, home), IONOS_MACHINE_API_TOKEN: randomUUID() },
    stdio: ['ignore', output, output],
  });
  const exited = once(child, 'exit');
  const autoscaler = connectAutoscaler(port);
  return {
    pid: child.pid,
    autoscaler,
    async grown() {
      for (const deadline = Date.now() + growthLimitMs; Date.now() < deadline && child.exitCode === null; ) {
        await sleep(1000);
        const groups = await Promise.all(pools.map(({ name }) => autoscaler.instances(name).catch(() => [])));
        const instances = groups.flat();
        const running = instances.filter(({ state }) => state === 'running');
        const targets = sandbox.cloud
          .resources('forwarding-rule')
          .flatMap(({ properties }) => properties.targets);
        if (instances.some(({ error }) => error)) break;
        if (running.length === size && targets.length === balanced) return running.map(({ id }) => id);
      }
      throw new Error(`the service did not reach ${size} nodes:\n${readFileSync(log, 'utf8').slice(-2000)}`);
    },
    async stop() {
      autoscaler.close();
      child.kill();
      await exited;
    },
  };
}

function withService(bench: Bench, size: number, poolsOf, whileIdle?) {
  let latency = 0;
  return withSandbox({ latency: () => latency }, async (sandbox) => {
    const service = await startService(bench, sandbox, size, poolsOf);
    try {
      const ids = await service.grown();
      expectCount('servers', sandbox.cloud.resources('server').length, size);
      const { cpuMs, peakMib } = usageOf(service.pid);
      latency = latencyMs;
      await whileIdle?.(service, sandbox.cloud, ids);
      return { 'processor time': cpuMs, 'peak memory': peakMib };
    } finally {
      await service.stop();
    }
  });
}

/** Every kind of read in turn, with no long pause, so that calls also meet the service's own health rounds. */
async function askAsAutoscaler({ autoscaler, pid }, ids: string[]) {
  const calls = {
    Refresh: () => autoscaler.refresh(),
    NodeGroups: () => autoscaler.groups(),
    NodeGroupForNode: (round) => autoscaler.groupOf(ids[round % ids.length]),
    NodeGroupTargetSize: () => autoscaler.target('web'),
    // Left encoded, since reading hundreds of instances is the client's time.
    NodeGroupNodes: () => autoscaler.call('NodeGroupNodes', [1, 'web']),
    NodeGroupTemplateNodeInfo: () => autoscaler.template('web'),
  };
  const taken = Object.fromEntries(Object.keys(calls).map((method) => [method, []]));
  const memory = [];
  for (let round = 0, end = Date.now() + idleMinutes * 60_000; Date.now() < end; round++) {
    for (const [method, call] of Object.entries(calls)) {
      const startedAt = performance.now();
      await call(round);
      taken[method].push(performance.now() - startedAt);
    }
    memory.push(usageOf(pid).mib);
    await sleep(100);
  }
  return { taken, memory };
}

export async function service(bench: Bench) {
  const small = await withService(bench, 100, plainPool);
  const large = await withService(bench, 1000, plainPool);
  const withFeatures = await withService(bench, 1000, poolsWithFeatures, async (running, cloud, ids) => {
    const { result, ms, calls } = await measure(cloud, () => askAsAutoscaler(running, ids));
    const p99 = Object.entries(result.taken).map(([method, all]) => [method, quantile(all, 0.99)]);
    const record = (what, value, unit, target, detail) =>
      bench.record({ what: `1,000 idle nodes: ${what}`, value, unit, target, detail });
    record('calls a minute', (calls * 60_000) / ms, '', { atMost: 30 }, { calls, ms });
    const quartiles = [0.25, 0.5, 0.75].map((share) => quantile(result.memory, share));
    const most = Math.max(...result.memory);
    record('most memory', most, 'MiB', { atMost: 130 }, { quartiles, round: result.memory.indexOf(most) });
    const slowest = Math.max(...p99.map(([, value]) => value));
    const detail = { rounds: result.memory.length, ...Object.fromEntries(p99) };
    record('p99 of the slowest autoscaler call', slowest, 'ms', { under: 20 }, detail);
  });
  recordGrowth(bench, '100 to 1,000', small, large);
  const value = withFeatures['processor time'] / large['processor time'];
  bench.record({ what: '1,000 with features: processor time, against none', value, unit: '×' });
}
