/** One pool in a sandbox of its own, run by real commands. Each server that is on has a ready Node in `site.cluster`. */
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startSandbox } from '../../../sandbox/index.ts';
import { openFileReader } from '../../../service/pools/store/file-backend.ts';
import { built } from '../../helpers/built.ts';
import { join as joinBlock, joinToken } from '../../service/pools/harness.ts';
import { addBudget, addNode, addPod, admin, kubeconfigs, nodes, pods, setReady } from './admin.ts';
import { start } from './processes.ts';

/** Tests share the API server, so each needs another `name`. The pool is applied with the service's own rights. */
export async function startPool({ expect, onTestFailed, onTestFinished }, name, given = {}) {
  const { bundle } = await built();
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  const folder = mkdtempSync(join(tmpdir(), 'ionos-machine-pool-'));
  const store = join(folder, '.docker/machine');
  const env = {
    HOME: folder,
    IONOS_API_URL: endpoint,
    IONOS_TOKEN: token,
    JOIN_TOKEN: joinToken,
    IONOS_MACHINE_API_TOKEN: randomUUID(),
  };
  const commands = [];
  /** Whether each server's Node was last reported ready. */
  const reported = new Map();

  function begin(line) {
    const running = start(process.execPath, [bundle, ...line.split(' ')], env);
    commands.push({ ...running, line });
    return { ...running, ended: running.exited.then(([code]) => ({ code, output: running.output() })) };
  }

  async function actAsKubelets() {
    for (const { id, name: server, properties } of cloud.resources('server')) {
      const isReady = properties.vmState === 'RUNNING' && site.kubeletsWork;
      if (reported.has(id) ? reported.get(id) === isReady : !isReady || !site.registers) continue;
      if (reported.has(id)) await setReady(server, isReady, site.cluster);
      else await addNode(server, `ionos://${id}`, true, { cluster: site.cluster, taints: site.taints });
      reported.set(id, isReady);
    }
    for (const { metadata, spec } of (await admin.get(pods)).items) {
      if (!metadata.deletionTimestamp || !spec.nodeName.startsWith(`${name}-`)) continue;
      const server = cloud.resources('server').find((one) => one.name === spec.nodeName);
      site.evictions.push([metadata.name, server?.properties.vmState]);
      await admin.delete(`${pods}/${metadata.name}`);
    }
  }

  const site = {
    cloud,
    folder,
    store,
    begin,
    cluster: admin,
    /** Those of each new Node. */
    taints: [],
    registers: true,
    kubeletsWork: true,
    /** Each evicted pod, with the state that its server was in. */
    evictions: [],
    servers: () => cloud.resources('server').map((server) => server.name),
    node: (server) => admin.get(`${nodes}/${server}`),
    /** Runs a command, expects that exit code, and returns what it printed. */
    async run(line, code = 0) {
      const ended = await begin(line).ended;
      expect(ended, line).toMatchObject({ code });
      return ended.output;
    },
    /** Interrupts a command once a disruption budget holds its drain up. */
    async getStuck(line) {
      const running = begin(line);
      await expect.poll(running.output).toContain('disruption budget');
      await running.stop('SIGINT');
    },
    /** Runs commands that must each fail with that message, without a write to the cloud or a change of the pool. */
    async refuse(message, ...lines) {
      const traces = async () => [
        await openFileReader(store).documents.list('pool'),
        cloud.calls.filter(({ method }) => method !== 'GET').length,
      ];
      const before = await traces();
      expect([...before[0].keys()]).toEqual([name]);
      for (const line of lines) {
        const { code, output } = await begin(line).ended;
        expect([code === 0, output], line).toEqual([false, expect.stringContaining(message)]);
      }
      expect(await traces()).toEqual(before);
    },
    async status() {
      const { output } = await begin(`pool status ${name} --json`).ended;
      return JSON.parse(output.slice(output.search(/^\{/m), output.lastIndexOf('}') + 1));
    },
    /** Writes the pool's file, and returns its path. */
    file(changes = {}) {
      const template = { name, size: 1, min: 0, max: 5, join: joinBlock, ...given, ...changes };
      writeFileSync(join(folder, 'pool.json'), JSON.stringify(template));
      return join(folder, 'pool.json');
    },
    apply: (kubeconfig = kubeconfigs.service) =>
      site.run(`pool apply ${site.file()} --kubeconfig ${kubeconfig}`),
    /** Puts a pod on the server that no drain may evict, and returns the way to allow it. */
    async guard(server) {
      await addPod(server, server, { labels: { app: server } });
      return addBudget(server, { app: server });
    },
  };

  let isOver = false;
  const kubelets = (async () => {
    while (!isOver) await Promise.all([actAsKubelets(), sleep(250)]);
  })();
  onTestFailed(() => console.log(commands.map(({ line, output }) => `$ ${line}\n${output()}`).join('\n')));
  onTestFinished(async () => {
    isOver = true;
    await Promise.all([kubelets, ...commands.map(({ stop }) => stop())]);
    await close();
    rmSync(folder, { recursive: true });
  });
  return site;
}
