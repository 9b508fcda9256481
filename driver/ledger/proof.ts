/** The only source of proofs. remove/destroy.ts, which deletes all of a machine's resources, takes nothing else. */
import type { DatacenterId, Label } from '../../cloud-client/index.ts';
import type { Entry } from './format.ts';
import { findLabel, keepKey, madeKey, type Shared } from './labels.ts';
import type { Ledger } from './ledger.ts';
import { readMark } from './marks.ts';

declare const issued: unique symbol;

export interface Proof {
  readonly [issued]: true;
  readonly kind: Exclude<Entry['kind'], 'label' | 'natLink'>;
  readonly id: string;
  readonly datacenterId?: string;
  readonly name: string;
  readonly createdDate: string;
  readonly evidence: string;
}

interface Live {
  id: string;
  name: string;
  createdDate: string;
}

const issue = (facts: Omit<Proof, typeof issued>): Proof => facts as Proof;

function records(entry: Entry | undefined, live: Live): entry is Entry {
  // A UUID is never given out twice, so it is proof enough until the creation date is known. A LAN id is not.
  const sameOne = entry?.createdDate ? entry.createdDate === live.createdDate : entry?.kind !== 'lan';
  return entry?.origin === 'created' && entry.id === live.id && sameOne;
}

/** For a server, volume or IP block: the live resource is the one that this entry records as created. */
export function proveOwn(entry: Entry, live: Live): Proof | undefined {
  const { kind, datacenterId, note } = entry;
  if (kind === 'label' || kind === 'natLink' || !records(entry, live)) return undefined;
  return issue({
    kind,
    id: live.id,
    datacenterId,
    name: live.name,
    createdDate: live.createdDate,
    evidence: note,
  });
}

/** A datacenter, LAN or gateway as the cloud shows it now. */
export type LiveShared = Shared & Live & { state: string; description?: string };

/** The mark or label in the cloud which shows that the driver made it, for whichever machine. */
export function evidenceInCloud(shared: LiveShared, labels: readonly Label[]): string | undefined {
  if (findLabel(labels, madeKey(shared))) return 'a label on the datacenter records it';
  const inDescription = shared.kind === 'datacenter';
  if (!readMark(inDescription ? (shared.description ?? '') : shared.name)) return undefined;
  return `its ${inDescription ? 'description' : 'name'} bears the driver's mark`;
}

/** The same, or else this machine's own record of having made it. */
export function driverEvidence(
  ledger: Ledger,
  datacenterId: DatacenterId,
  shared: LiveShared,
  labels: readonly Label[],
): string | undefined {
  const entries = ledger
    .open(shared.kind)
    .filter((entry) => (entry.datacenterId ?? entry.id) === datacenterId);
  return evidenceInCloud(shared, labels) ?? entries.find((entry) => records(entry, shared))?.note;
}

/** Why this machine must never delete it, whoever made it. */
export function protection(ledger: Ledger, datacenterId: DatacenterId, shared: Shared): string | undefined {
  const {
    givenDatacenterId,
    givenLanId,
    givenAdditionalLanIds = [],
    givenGatewayId,
    keepDatacenter,
  } = ledger.data.network;
  const given = {
    datacenter: [givenDatacenterId],
    lan: [givenLanId, ...givenAdditionalLanIds],
    natGateway: [givenGatewayId],
  }[shared.kind];
  const sameDatacenter = shared.kind !== 'lan' || (givenDatacenterId ?? datacenterId) === datacenterId;
  if (given.includes(shared.id) && sameDatacenter)
    return `it ${ledger.data.inherited ? 'may have been' : 'was'} given by id`;
  return shared.kind === 'datacenter' && keepDatacenter ? '--ionoscloud-keep-datacenter is set' : undefined;
}

/** A proof that the driver made it and that nobody asked to keep it, or else the reason to keep it. */
export function proveShared(
  ledger: Ledger,
  datacenterId: DatacenterId,
  shared: LiveShared,
  labels: readonly Label[],
): Proof | string {
  const evidence = driverEvidence(ledger, datacenterId, shared, labels);
  const reason = protection(ledger, datacenterId, shared);
  if (reason || !evidence) return reason ?? 'the driver did not make it';
  if (findLabel(labels, keepKey(shared))) return 'it bears a keep label';
  return issue({
    kind: shared.kind,
    id: shared.id,
    datacenterId,
    name: shared.name,
    createdDate: shared.createdDate,
    evidence,
  });
}
