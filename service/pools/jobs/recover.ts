/** For a node that the store describes only in part: it was taken back, or its create left no result in its record. */
import {
  type Entry,
  type Holding,
  type LedgerData,
  type Machine,
  parseLedger,
  ServerGoneError,
} from '../../../driver/internal.ts';
import { openMachine } from '../context.ts';
import { drawnFromMarks } from '../observe/marks.ts';
import { type Node, providerIdOf } from '../state/node.ts';
import type { Job } from './job.ts';
import { markBuilt } from './outcome.ts';

const secondLookMs = 30_000;

async function storeTakenBack({ pool, node }: Job): Promise<void> {
  const { ledgers } = pool.context.runtime;
  const ledger = parseLedger(node.record.config?.Ledger);
  await pool.save(node, { poolSerial: pool.record.serial });
  if (ledger && typeof (await ledgers.load(ledger.owner)) !== 'object') await ledgers.save(ledger);
  node.takenBack = false;
}

/** Whether a create has more to do once its server is built, which the server's marks would not show. */
function hasLaterSteps({ record: { config = {} } }: Node, { servers }: Holding): boolean {
  const options = ['SecurityGroups', 'Labels', 'CreateNat', 'NatId', 'WaitForIpChange', 'WaitForCloudInit'];
  return (
    options.flatMap((key) => config[key]).some(Boolean) ||
    servers.some(({ contents }) => contents.gateways.length > 0)
  );
}

/** What bears the node's mark. One list without its server is too little to give up a node that may have worked since. */
async function holdingOf({ pool, node, observer, signal, say }: Job): Promise<Holding | undefined> {
  const { clock } = pool.context.runtime;
  const { owner, name, createdAt } = node.record;
  const look = async (): Promise<Holding | undefined> => (await observer.holdings()).get(owner);
  let holding = await look();
  if (!holding?.servers.length && Math.abs(clock.now() - Date.parse(createdAt)) > secondLookMs) {
    say('Making sure that it has no server');
    await clock.sleep(secondLookMs, signal);
    holding = await look();
  }
  if (holding?.servers.length === 0 && holding.volumes.some(({ bootServer }) => bootServer))
    throw new Error(`the API lists no server for ${name}, yet its disk is attached to one`);
  return holding;
}

/**
 * The store cannot tell a create that was cut short from one that ended after a backup was taken. So a server that is
 * built is kept if the create had nothing left to do, or if its Node shows that it works.
 */
async function keepBuiltServer(job: Job, stored: LedgerData): Promise<boolean> {
  const { pool, node } = job;
  const { cluster, runtime } = pool.context;
  if (stored.phase === 'removing' || stored.phase === 'removed') return false;
  const holding = await holdingOf(job);
  const [home, ...others] = holding?.servers ?? [];
  if (!holding || !home || others.length > 0) return false;
  const { built, entries: found } = drawnFromMarks(pool.context, holding, stored.account).ledger;
  if (!built) return false;
  if (hasLaterSteps(node, holding)) {
    await cluster?.refresh(pool.context.halt);
    if (!cluster?.node(providerIdOf(home.server.id))?.ready) return false;
  }
  const isSame = (one: Entry, other: Entry): boolean => one.kind === other.kind && one.id === other.id;
  const own = found.filter(({ origin }) => origin === 'created');
  const kept = stored.entries.filter((entry) => !own.some((other) => isSame(entry, other)));
  const entries = [...kept, ...found.filter((entry) => !kept.some((other) => isSame(entry, other)))];
  await runtime.ledgers.save({
    ...stored,
    revision: stored.revision + 1,
    phase: 'ready',
    outcome: 'succeeded',
    built,
    entries,
  });
  return true;
}

/** It may have been stopped since. A server that is missing is left to the pool's readings. */
async function isOff(machine: Machine, signal: AbortSignal): Promise<boolean> {
  try {
    return (await machine.state({ signal })) === 'Stopped';
  } catch (error) {
    if (error instanceof ServerGoneError) return false;
    throw error;
  }
}

export async function recover(job: Job): Promise<void> {
  const { pool, node, say } = job;
  if (node.takenBack) await storeTakenBack(job);
  if (node.record.state !== 'creating') return;
  const machine = openMachine(pool.context, node, say);
  const isBuilt =
    (await machine.complete()) ||
    ((await keepBuiltServer(job, await machine.ledger())) && (await machine.complete()));
  if (isBuilt) await markBuilt(job, machine.config(), await isOff(machine, job.signal));
  else pool.update(node, { abandoned: 'its create was interrupted' });
}
