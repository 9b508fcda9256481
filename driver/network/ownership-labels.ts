/** Labels on the datacenter that tell other machines which shared resources the driver made, and which to keep. */
import type { Label } from '../../cloud-client/index.ts';
import { type DatacenterId, ipBlockId, type NatGateway } from '../../cloud-client/index.ts';
import { findLabel, gatewayParts, gatewayValue, keepKey, madeKey } from '../ledger/labels.ts';
import { isGatewayBlockName, readMark } from '../ledger/marks.ts';
import { driverEvidence, evidenceInCloud, type LiveShared, protection } from '../ledger/proof.ts';
import type { Run } from '../run/run.ts';
import { putLabel } from './labelling.ts';
import { nouns } from './shared.ts';

type Labellable = LiveShared | (LiveShared & NatGateway);

async function gatewayRecord(
  { cloud, ledger }: Run,
  gateway: NatGateway,
  owner: string,
  labels: Label[],
): Promise<string> {
  const recorded = ledger.open('gatewayIpBlock').flatMap(({ id }) => ipBlockId.safeParse(id).data ?? []);
  const blocks = [
    ...(await cloud.ipBlocks.list({ name: owner })).filter(({ name }) => isGatewayBlockName(name)),
    ...(await Promise.all(recorded.map((id) => cloud.ipBlocks.get(id)))),
  ];
  const block = blocks.find((candidate) => candidate?.ips.some((ip) => gateway.publicIps.includes(ip)));
  return gatewayValue({
    owner,
    parts: gatewayParts(gateway, labels),
    block: block?.id,
  });
}

/** Adds the label that says the driver made it. That still proves it after a rename, and without the maker's ledger. */
export async function labelAsMade(
  run: Run,
  datacenter: DatacenterId,
  shared: Labellable,
  labels: Label[],
): Promise<void> {
  if (findLabel(labels, madeKey(shared))) return;
  const owner = readMark(shared.name)?.owner ?? run.ledger.data.owner;
  const value = 'publicIps' in shared ? await gatewayRecord(run, shared, owner, labels) : owner;
  await putLabel(
    run,
    datacenter,
    madeKey(shared),
    value,
    `records that the driver made ${nouns[shared.kind]} ${shared.id}`,
  );
  labels.push({ key: madeKey(shared), value });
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
