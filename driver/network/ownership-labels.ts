/** Labels on the datacenter that tell other machines which shared resources the driver made, and which to keep. */
import type { Label } from '../../cloud-client/index.ts';
import { type DatacenterId, type IpBlockId, ipBlockId, type NatGateway } from '../../cloud-client/index.ts';
import {
  findLabel,
  gatewayParts,
  gatewayValue,
  keepKey,
  madeKey,
  readGatewayValue,
} from '../ledger/labels.ts';
import { isGatewayBlockName, readMark } from '../ledger/marks.ts';
import { driverEvidence, evidenceInCloud, type LiveShared, protection } from '../ledger/proof.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Run } from '../run/run.ts';
import { putLabel } from './labelling.ts';
import { nouns } from './shared.ts';

type Labellable = LiveShared | (LiveShared & NatGateway);

async function blockOf(
  { cloud, ledger }: Run,
  gateway: NatGateway,
  owner: string,
): Promise<IpBlockId | undefined> {
  const recorded = ledger.open('gatewayIpBlock').flatMap(({ id }) => ipBlockId.safeParse(id).data ?? []);
  const blocks = [
    ...(await cloud.ipBlocks.list({ name: owner })).filter(({ name }) => isGatewayBlockName(name)),
    ...(await Promise.all(recorded.map((id) => cloud.ipBlocks.get(id)))),
  ];
  return blocks.find((candidate) => candidate?.ips.some((ip) => gateway.publicIps.includes(ip)))?.id;
}

/** What the label should say. One that exists changes only to name a gateway's IP block, which a lagging list hid from its writer. */
async function madeValue(run: Run, shared: Labellable, labels: Label[]): Promise<string> {
  const present = findLabel(labels, madeKey(shared))?.value;
  const owner = readMark(shared.name)?.owner ?? run.ledger.data.owner;
  if (!('publicIps' in shared)) return present ?? owner;
  if (present === undefined)
    return gatewayValue({
      owner,
      parts: gatewayParts(shared, labels),
      block: await blockOf(run, shared, owner),
    });
  const record = readGatewayValue(present);
  if (!record || record.block) return present;
  return gatewayValue({ ...record, block: await unlessForbidden(blockOf(run, shared, record.owner)) });
}

/** Adds the label that says the driver made it. That still proves it after a rename, and without the maker's ledger. */
export async function labelAsMade(
  run: Run,
  datacenter: DatacenterId,
  shared: Labellable,
  labels: Label[],
): Promise<void> {
  const [key, value] = [madeKey(shared), await madeValue(run, shared, labels)];
  const present = findLabel(labels, key);
  if (present?.value === value) return;
  await putLabel(
    run,
    datacenter,
    key,
    value,
    `records that the driver made ${nouns[shared.kind]} ${shared.id}`,
  );
  if (present) present.value = value;
  else labels.push({ key, value });
}

/** For a resource that the driver made: adds the made label if only our ledger shows that, and the keep label if due. */
export async function writeOwnershipLabels(
  run: Run,
  datacenter: DatacenterId,
  shared: Labellable,
  labels: Label[],
): Promise<void> {
  if (!driverEvidence(run.ledger, datacenter, shared, labels)) return;
  const reason = protection(run.ledger, datacenter, shared);
  if (reason && !findLabel(labels, keepKey(shared))) {
    await putLabel(
      run,
      datacenter,
      keepKey(shared),
      'true',
      `keeps ${nouns[shared.kind]} ${shared.id}: ${reason}`,
    );
    labels.push({ key: keepKey(shared), value: 'true' });
  }
  if (!evidenceInCloud(shared, labels)) await labelAsMade(run, datacenter, shared, labels);
}
