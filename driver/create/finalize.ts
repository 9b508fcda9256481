/** The end of a create: writes labels, gives final names, deletes copies that lost an election. A failure only warns. */
import { CloudError, datacenterId } from '../../cloud-client/index.ts';
import { messageOf } from '../../support/errors.ts';
import { readMark, unmarked } from '../ledger/marks.ts';
import { labelAsMade, writeOwnershipLabels } from '../network/ownership-labels.ts';
import { hasName } from '../network/shared.ts';
import { closeCopies, releaseSpareBlocks } from '../remove/remove.ts';
import type { Run } from '../run/run.ts';
import type { MachineNetwork } from './network.ts';

/** After this long, a LAN gets its name even in a datacenter that is never idle. */
const overdueMs = 10 * 60_000;

function warnOfSpares({ say }: Run, failures: unknown[]): void {
  for (const failure of failures)
    say(`Warning: a spare copy is left for a later removal: ${messageOf(failure)}`);
}

/** Can be done while the server is being built. */
export async function closeSpareDatacenters(run: Run, network: MachineNetwork): Promise<void> {
  const made = run.ledger
    .open('datacenter', 'created')
    .flatMap(({ id }) => datacenterId.safeParse(id).data ?? []);
  warnOfSpares(
    run,
    await closeCopies(
      run,
      made.filter((id) => id !== network.datacenter.id),
    ),
  );
}

/**
 * Gives the LAN its final name and deletes its spare copies. Only a create that finds the datacenter idle does it:
 * a rename may queue behind every server that is being built on the LAN, and hold up every later one.
 * Our server is on the LAN, so the LAN cannot have been deleted and its id reused.
 */
async function nameLan(
  run: Run,
  network: MachineNetwork,
  lan: MachineNetwork['lans'][number],
): Promise<void> {
  const { cloud, clock } = run;
  const { id } = network.datacenter;
  const name = unmarked(lan.name);
  const datacenter = await cloud.datacenters.get(id, { depth: 1 });
  const isOverdue = clock.now() - Date.parse(lan.createdDate) > overdueMs;
  if (lan.state === 'BUSY' || (datacenter?.state === 'BUSY' && !isOverdue)) return;

  const others = datacenter?.contents?.lans?.some((other) => other !== lan.id)
    ? await cloud.lans.list(id)
    : [];
  const spares = others.filter(
    (other) =>
      other.id !== lan.id && other.public === lan.public && readMark(other.name) && hasName(other, name),
  );
  if (spares.length > 0)
    warnOfSpares(
      run,
      await closeCopies(
        run,
        [id],
        spares.map((spare) => spare.id),
      ),
    );
  await labelAsMade(run, id, lan, network.labels);
  // Nothing depends on the name, and the next machine to join repeats a rename that fails.
  await cloud.lans.rename(id, lan.id, name);
}

async function nameGateway(
  run: Run,
  network: MachineNetwork,
  gateway: NonNullable<MachineNetwork['gateway']>,
): Promise<void> {
  const { id } = network.datacenter;
  const { natGateways, requests } = run.cloud;
  await labelAsMade(run, id, gateway, network.labels);
  const renaming = await natGateways.update(id, gateway.id, {
    name: unmarked(gateway.name),
    publicIps: gateway.publicIps,
  });
  await requests.wait(renaming, { expectedMs: 4000 });
}

async function closeSpareGateways(run: Run, { datacenter, gateway }: MachineNetwork): Promise<void> {
  const made = run.ledger.open('natGateway', 'created').flatMap(({ id }) => id ?? []);
  const spares = made.filter((id) => id !== gateway?.id);
  if (spares.length > 0) warnOfSpares(run, await closeCopies(run, [datacenter.id], spares));
  warnOfSpares(run, await releaseSpareBlocks(run));
}

export async function finalizeNetwork(whole: Run, network: MachineNetwork): Promise<void> {
  const run = { ...whole, labelPatienceMs: 30_000 };
  const { datacenter, lans, gateway } = network;
  const attempt = (what: string, work: Promise<void>): Promise<void> =>
    work.catch((error: unknown) => {
      if (!(error instanceof CloudError)) throw error;
      run.say(`Warning: could not ${what}: ${error.message}`);
    });
  for (const shared of [datacenter, ...lans, ...(gateway ? [gateway] : [])]) {
    await attempt(`label ${shared.name}`, writeOwnershipLabels(run, datacenter.id, shared, network.labels));
  }
  if (gateway && readMark(gateway.name))
    await attempt(`rename ${gateway.name}`, nameGateway(run, network, gateway));
  if (gateway) await closeSpareGateways(run, network);
  for (const lan of lans.filter(({ name }) => readMark(name))) {
    await attempt(`rename ${lan.name}`, nameLan(run, network, lan));
  }
}
