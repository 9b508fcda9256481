/** Makes a node's machine. Each step is in the store before the next begins. */
import {
  CheckError,
  defaultOptions,
  type LedgerStore,
  Machine,
  type Options,
  type Preview,
} from '../../../driver/internal.ts';
import { renderJoin } from '../../join/index.ts';
import type { PoolRecord } from '../store/records.ts';
import type { Job } from './job.ts';
import { fail, markBuilt } from './join.ts';

/** If IONOS queues a whole datacenter, a create waits for all the others, so each of them adds to its time. */
function defaultTimeout({ pool }: Job): string {
  return `${55 + 2 * pool.context.mostCreates()}m`;
}

async function pinImage(job: Job, { template, revision, images }: PoolRecord): Promise<string> {
  const pinned = images[revision]?.id;
  if (pinned) return pinned;
  const { runtime, machinesPath: storePath } = job.pool.context;
  const machine = Machine.define(
    { name: job.node.record.name, storePath, options: template.machine },
    runtime,
  );
  const id = await machine.pinnedImage({ signal: job.signal });
  await job.amendPool((now) => ({ images: { [revision]: { id }, ...now.images } }));
  return job.pool.record.images[revision]?.id ?? id;
}

async function explainWithdrawal(job: Job, { template, revision }: PoolRecord, id: string): Promise<Error> {
  const written = template.machine.image ?? defaultOptions.image;
  if (!job.pool.record.images[revision]?.withdrawn)
    await job.amendPool(({ images }) => ({ images: { ...images, [revision]: { id, withdrawn: true } } }));
  const remedy =
    written.toLowerCase() === id
      ? 'Set machine.image to another, and apply the pool file again'
      : `Apply the pool file again to pin what ${JSON.stringify(written)} stands for today; no node is replaced for that`;
  return new Error(`the pinned image ${id} is no longer on offer. ${remedy}`);
}

/**
 * Machines that make a network at the same moment each make a copy and elect one, which costs writes.
 * So the first goes ahead, and the rest follow once its server is posted or, with a gateway, built.
 */
function scouting({ pool, node }: Job): { ledgers: LedgerStore; checked(preview: Preview): void } {
  const { ledgers } = pool.context.runtime;
  let makesGateway = false;
  const letOthersGo = (): void => {
    if (pool.scout !== node) return;
    pool.scout = undefined;
    pool.wake();
  };
  return {
    checked({ lines }) {
      const made = lines.filter(({ action }) => action === 'create').map(({ kind }) => kind);
      makesGateway = made.includes('natGateway');
      if (!makesGateway && !made.includes('lan')) letOthersGo();
    },
    ledgers: {
      installation: (proposal) => ledgers.installation(proposal),
      owners: () => ledgers.owners(),
      load: (owner) => ledgers.load(owner),
      delete: (owner) => ledgers.delete(owner),
      cancel: (owner) => ledgers.cancel(owner),
      isCancelled: (owner) => ledgers.isCancelled(owner),
      async save(ledger) {
        await ledgers.save(ledger);
        if (!makesGateway && ledger.entries.some(({ kind }) => kind === 'server')) letOthersGo();
      },
    },
  };
}

async function build(job: Job, wish: PoolRecord): Promise<Machine> {
  const { pool, node, signal, halt, say } = job;
  const { runtime, cluster, machinesPath: storePath } = pool.context;
  const { name, owner } = node.record;
  const { template, revision } = wish;
  say('Checking');
  await pool.save(node, { revision, awaitsJoin: Boolean(cluster && template.join) });
  const image = await pinImage(job, wish);
  const options: Partial<Options> = { timeout: defaultTimeout(job), ...template.machine, image };
  const extraCloudConfig = template.join && (await renderJoin(template.join, { name }, runtime.env));
  const { ledgers, checked } = scouting(job);
  const machine = Machine.define(
    { name, storePath, options, owner, pool: wish.id, extraCloudConfig },
    { ...runtime, ledgers, say },
  );
  const preview = await machine.check({ signal }).catch(async (error: unknown) => {
    const withdrawn = error instanceof CheckError && error.problems.some(({ option }) => option === 'image');
    throw withdrawn ? await explainWithdrawal(job, wish, image) : error;
  });
  if (pool.scout === node)
    for (const warning of preview.warnings) pool.context.logger.warn({ pool: pool.name }, warning);
  await pool.save(node, { config: machine.config() });
  signal.throwIfAborted();
  checked(preview);
  await machine.create({ signal, halt });
  return machine;
}

export async function create(job: Job): Promise<void> {
  const { pool, node } = job;
  const { record, backOff, roster } = pool;
  node.round = backOff.round;
  if (backOff.failures > 0) backOff.probe = node;
  if (roster.count('busy-create') === 1 || !record.images[record.revision]) pool.scout = node;
  let machine: Machine;
  try {
    machine = await build(job, record);
  } catch (error) {
    job.signal.throwIfAborted();
    return fail(job, error);
  }
  await markBuilt(job, machine.config());
}
