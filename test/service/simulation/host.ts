/** The computer that runs the pools: a service that is restarted when it dies, or one command at a time. */
import type { RunningPools } from '../../../service/pools/index.ts';
import { startPools } from '../../helpers/pools.ts';
import { endpoint } from '../../helpers/world.ts';
import { createKubeconfigs, type Kubeconfig } from './kubeconfigs.ts';
import type { Stage } from './schedule.ts';
import { joinEnv, second } from './site.ts';

export interface Process {
  pools: RunningPools;
  alive: AbortSignal;
  kill(): void;
  role: Role;
  kubeconfig: Kubeconfig;
  /** It has connected to the cluster that the nodes join. */
  hasCluster(): boolean;
  /** It has tried to reach the cluster that the pool knows. */
  seeksCluster(): boolean;
  /** What it has written to the store, the cloud and the cluster. */
  changes: string[];
}

/** `step` is called around each change that a process makes, and throws once it is dead. */
export interface Life {
  alive: AbortSignal;
  step(what: string): void;
}

/** A `reader` is a dry run or a status beside the store's writer. */
type Role = 'service' | 'command' | 'command for the neighbour' | 'reader';

export function createHost(parts: Omit<Stage, 'host'>) {
  const { site, store, folder, objects, wire, cluster, disturbances, judge } = parts;
  const { world, cloud, hostClock, between, oneOf } = site;
  const kubeconfigs = createKubeconfigs({ site, cluster, judge });
  const stopping: Promise<void>[] = [];
  let endDowntime = disturbances.begin('no process');
  let restartAt = 0;

  const say = (fields: { node?: string; error?: unknown }, message: string) =>
    site.tell?.(
      `    pool: ${fields.action ?? ''} ${fields.node ?? ''} ${message} ${JSON.stringify(fields.error) ?? ''}`,
    );

  async function start(
    role: Role,
    { hasToken = true, kubeconfig = host.drawKubeconfig() } = {},
  ): Promise<Process> {
    const life = new AbortController();
    const alive = life.signal;
    const writes = role !== 'reader';
    const runsThePool = role === 'service' || role === 'command';
    const changes: string[] = [];
    const kill = () => life.abort(new Error('the process was killed'));

    function step(what?: string) {
      if (!alive.aborted && writes && --host.stepsToLive === 0) {
        site.count('trouble: killed in mid-work', what);
        kill();
      }
      alive.throwIfAborted();
      if (what) changes.push(what);
      if (what && !writes) judge.readerWrote(what);
      // It would take hours of processor time to reach the schedule's end.
      if (what && judge.isSpinning(what)) kill();
    }

    async function intercept(request, deliver) {
      const change = request.method === 'GET' ? undefined : request.method;
      const reply = await wire.send(request, deliver, () => {
        step(change);
        cluster.update();
        if (change) judge.beforeWrite(request);
      });
      if (change) {
        site.tell?.(
          `  ${change} ${request.url.slice(30)} ${request.headers['user-agent'].slice(20)}: ${reply.status}`,
        );
        cluster.update();
        judge.afterWrite(request);
        step(change);
      }
      return reply;
    }

    const { options, hasCluster, seeksCluster } = kubeconfigs.connect(kubeconfig, { alive, step });
    const pools = await startPools({
      backend: store.open({ alive, step }, writes),
      storePath: '/store',
      ...options,
      runtime: world.process({
        intercept,
        clock: hostClock,
        env: hasToken ? joinEnv : {},
        say() {},
      }),
      access: { token: cloud.token, endpoint },
      logger: { debug() {}, info: say, warn: say },
      passive: role !== 'service',
    });
    alive.addEventListener('abort', () => {
      stopping.push(pools.stop());
      if (!runsThePool) return;
      host.writer = undefined;
      endDowntime = disturbances.begin('no process');
      restartAt = site.now() + oneOf([1, 1, between(1, 90)]) * second;
    });
    const process = { pools, alive, kill, role, kubeconfig, hasCluster, seeksCluster, changes };
    if (runsThePool) {
      judge.processBegan(process);
      site.tell?.(`a ${role} starts`);
      endDowntime();
      host.writer = process;
    }
    if (role === 'service' && (objects || site.hasFiles)) stopping.push((objects ?? folder).follow(process));
    return process;
  }

  const host = {
    start,
    drawKubeconfig: (): Kubeconfig => kubeconfigs.draw(host.isTakingCare),
    /** The process that holds the store's lock. */
    writer: undefined as Process | undefined,
    /** The writer is killed after this many more calls and writes. */
    stepsToLive: Number.POSITIVE_INFINITY,
    keepsServiceUp: site.hasService,
    /** The operator now leaves out the kubeconfig only where that can do no harm. */
    isTakingCare: false,

    async restartIfDue() {
      // A pool that is added anew would take the service's cluster for its own.
      const isNew = !judge.facts.wishes.value.some(({ knowsCluster }) => knowsCluster);
      const { role, kubeconfig } = host.writer ?? {};
      if (
        role === 'service' &&
        isNew &&
        (kubeconfig === 'the wrong one' || (kubeconfig === 'none' && host.isTakingCare))
      )
        host.writer.kill();
      if (host.keepsServiceUp && !host.writer && site.now() >= restartAt) await start('service');
    },

    async shutDown() {
      host.keepsServiceUp = false;
      host.writer?.kill();
      await Promise.all(stopping.splice(0));
    },
  };
  return host;
}
