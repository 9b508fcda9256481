/** One shape for datacenters, LANs and NAT gateways, and the rule that picks among several of one name. */
import type { Datacenter, Lan, NatGateway } from '../../cloud-client/index.ts';
import { quote } from '../../support/text.ts';
import type { Entry } from '../ledger/format.ts';
import { readMark, unmarked } from '../ledger/marks.ts';
import type { LiveShared } from '../ledger/proof.ts';

export const nouns: Record<Entry['kind'], string> = {
  datacenter: 'datacenter',
  lan: 'LAN',
  ipBlock: 'IP block',
  server: 'server',
  volume: 'volume',
  natGateway: 'NAT gateway',
  gatewayIpBlock: 'IP block of the gateway',
  natLink: 'link to the gateway',
  label: 'label',
};

export type Candidate<Resource> = Resource & LiveShared & { occupied: boolean };

export function asDatacenter(datacenter: Datacenter): Candidate<Datacenter> {
  return { ...datacenter, kind: 'datacenter', occupied: (datacenter.contents?.servers?.length ?? 0) > 0 };
}

export function asLan(lan: Lan): Candidate<Lan> {
  return { ...lan, kind: 'lan', occupied: lan.nics.length > 0 };
}

/** A gateway counts as in use once it has lost its marked name. Its LANs tell nothing: duplicates share them. */
export function asGateway(gateway: NatGateway): Candidate<NatGateway> {
  return { ...gateway, kind: 'natGateway', occupied: !readMark(gateway.name) };
}

export function hasName(resource: { name: string }, name: string): boolean {
  return unmarked(resource.name).trim() === name;
}

export class AmbiguousNameError extends Error {
  override readonly name: string = 'AmbiguousNameError';
}

/** Occupied, then oldest, then lowest id: everyone who sees the same candidates picks the same one. */
export function pick<Chosen extends Candidate<unknown>>(
  candidates: readonly Chosen[],
  driverMade: (candidate: Chosen) => boolean,
): Chosen | undefined {
  const [foreign, ...more] = candidates.filter((candidate) => !driverMade(candidate));
  if (foreign && more.length > 0) {
    const ids = [foreign, ...more].map(({ id }) => id).join(', ');
    throw new AmbiguousNameError(
      `several ${nouns[foreign.kind]}s are named ${quote(foreign.name)}: ${ids}; give one of them by id`,
    );
  }
  return candidates.toSorted(
    (one, other) =>
      Number(other.occupied) - Number(one.occupied) ||
      Date.parse(one.createdDate) - Date.parse(other.createdDate) ||
      one.id.length - other.id.length ||
      (one.id < other.id ? -1 : 1),
  )[0];
}
