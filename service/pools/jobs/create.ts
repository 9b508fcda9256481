/** Makes a node's machine. Each step is in the store before the next begins. */
import { CheckError, type Machine } from '../../../driver/internal.ts';
import { monotonicNow } from '../../../support/clock.ts';
import { emptiestZone } from '../decide/order.ts';
import { dueForReplacement } from '../decide/rollout.ts';
import { nodeError } from '../failure.ts';
import { excusedOptions } from '../inherited.ts';
import { defineNode, isWithdrawn } from '../machine.ts';
import { withdrawnImage } from '../requests/check.ts';
import type { Pool } from '../state/pool.ts';
import type { PoolRecord } from '../store/records.ts';
import type { Job } from './job.ts';
import { fail, markBuilt } from './outcome.ts';

/** How long a zone that had no capacity is passed over. */
const avoidZoneMs = 10 * 60_000;

function openZones({ record, fullZones, context }: Pool): string[] {
  const since = monotonicNow(context.runtime.clock) - avoidZoneMs;
  return record.template.zones?.filter((zone) => (fullZones.get(zone) ?? since) <= since) ?? [];
}

function chooseZone(pool: Pool): string | undefined {
  const { record, nodes, fullZones } = pool;
  const { zones } = record.template;
  if (!zones) return undefined;
  const due = dueForReplacement(record, nodes);
  const [longestFull] = zones.toSorted(
    (one, other) => (fullZones.get(one) ?? 0) - (fullZones.get(other) ?? 0),
  );
  return emptiestZone(openZones(pool), nodes, (node) => due.has(node)) ?? longestFull;
}

function changePins(
  { pool, inTurn }: Job,
  change: (pins: PoolRecord['images']) => PoolRecord['images'],
): Promise<void> {
  return inTurn(() => pool.store({ ...pool.record, images: change(pool.record.images) }));
}

async function pinImage(job: Job, { template, revision }: PoolRecord): Promise<string> {
  const { pool, node, signal } = job;
  const pinned = pool.record.images[revision]?.id;
  if (pinned) return pinned;
  const machine = await defineNode(pool.context, template, {
    name: node.record.name,
    excused: excusedOptions(pool, template),
  });
  const id = await machine.pinnedImage({ signal });
  await changePins(job, (pins) => ({ [revision]: { id }, ...pins }));
  return pool.record.images[revision]?.id ?? id;
}

/** The machine, checked and ready to be created, and whether it will make a part of the network. */
async function checkMachine(job: Job, desired: PoolRecord): Promise<{ machine: Machine; makes: string[] }> {
  const { pool, node, signal, say } = job;
  const { name, owner, zone } = node.record;
  const { template, revision } = desired;
  const image = await pinImage(job, desired);
  const machine = await defineNode(
    pool.context,
    template,
    { name, owner, pool: desired.id, image, zone, excused: excusedOptions(pool, template) },
    say,
  );
  try {
    const { lines, warnings } = await machine.check({ signal });
    if (pool.firstCreate === node)
      for (const warning of warnings) pool.context.logger.warn({ pool: pool.name }, warning);
    return { machine, makes: lines.filter(({ action }) => action === 'create').map(({ kind }) => kind) };
  } catch (error) {
    const isAboutImage =
      error instanceof CheckError && error.problems.some(({ option }) => option === 'image');
    if (!isAboutImage || !(await isWithdrawn(pool.context, image, signal))) throw error;
    // A pool that recycles its nodes outlives any one image, so it moves on to the next by itself.
    if (template.maxAge && template.machine.image?.toLowerCase() !== image) {
      await changePins(job, (pins) =>
        Object.fromEntries(Object.entries(pins).filter(([, { id }]) => id !== image)),
      );
      if ((await pinImage(job, desired)) !== image) return checkMachine(job, desired);
    }
    if (!pool.record.images[revision]?.withdrawn)
      await changePins(job, (pins) => ({ ...pins, [revision]: { id: image, withdrawn: true } }));
    throw new Error(withdrawnImage(template, image));
  }
}

async function build(job: Job, desired: PoolRecord): Promise<Machine> {
  const { pool, node, signal, halt, say } = job;
  const { revision, serial: poolSerial, template } = desired;
  const joins = Boolean(template.join);
  say('Checking');
  // Stored only with the config: a backup of a record without one would have a second server made under its owner id.
  pool.note(node, { revision, poolSerial, joins, awaitsJoin: joins && Boolean(pool.context.cluster) });
  const { machine, makes } = await checkMachine(job, desired);
  await pool.save(node, { config: machine.config() });
  signal.throwIfAborted();

  // Machines that make a network at the same moment each make a copy and elect one, which costs writes.
  // So the first goes ahead, and the rest follow once its server is posted or, with a gateway, built.
  const letOthersStart = (): void => {
    if (pool.firstCreate !== node || makes.includes('natGateway')) return;
    pool.firstCreate = undefined;
    pool.wake();
  };
  if (!makes.includes('lan')) letOthersStart();
  await machine.create({
    signal,
    halt,
    onProgress(entries) {
      if (entries.some(({ kind }) => kind === 'server')) letOthersStart();
    },
  });
  return machine;
}

export async function create(job: Job): Promise<void> {
  const { pool, node } = job;
  const { record, backOff } = pool;
  node.round = backOff.round;
  if (backOff.failures > 0) backOff.trial = node;
  const isAlone = !pool.nodes.some(
    (other) => other !== node && !other.leaving && other.job?.kind === 'create',
  );
  if (isAlone || !record.images[record.revision]) pool.firstCreate = node;
  // The zone is in the node's user data, as a label, so the pool and not the driver moves on to another.
  const zone = chooseZone(pool);
  pool.note(node, { zone });
  let machine: Machine;
  try {
    machine = await build(job, record);
  } catch (error) {
    job.signal.throwIfAborted();
    if (!zone || nodeError(error).kind !== 'capacity') return fail(job, error);
    pool.fullZones.set(zone, monotonicNow(pool.context.runtime.clock));
    if (openZones(pool).length === 0) return fail(job, error);
    return pool.update(node, { abandoned: `${zone} has no capacity, so another zone is tried` });
  }
  await markBuilt(job, machine.config());
}
