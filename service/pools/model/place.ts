/** Where a pool builds, and what it must go on holding. */
import { defaultOptions, isSameLan, type LanRef, type OptionName } from '../../../driver/internal.ts';
import type { PoolTemplate } from '../../template/index.ts';
import type { HeldNetwork, Located, Network } from './network.ts';
import { isBuilt, machineOf, type Node } from './node.ts';
import type { PoolState } from './pool.ts';
import { type PoolRecord, unknownRevision } from './record.ts';
import { canonical, revisionAmong } from './revision.ts';
import { keyOf } from './targets.ts';

const datacenterOptions: OptionName[] = ['location', 'datacenterId', 'datacenterName'];
const networkOptions: OptionName[] = [
  ...datacenterOptions,
  ...(['lanId', 'lanName', 'privateLan', 'ipv6', 'additionalLans', 'additionalLansIds'] as const),
];

/** What a template says of its network, in a form that can be compared. */
export function statedNetwork({ machine }: PoolTemplate, options: OptionName[] = networkOptions): string {
  return canonical(options.map((name) => machine[name] ?? defaultOptions[name]));
}

function agreeOn(options: OptionName[], one: PoolTemplate, other: PoolTemplate): boolean {
  return one === other || statedNetwork(one, options) === statedNetwork(other, options);
}

/** Known from when it is built until its machine is deleted. */
export function networkOf(node: Node): Network | undefined {
  const { place, lans } = machineOf(node) ?? {};
  return place && lans && { ...place, lans };
}

export function isSameNetwork(one: Network | undefined, other: Network | undefined): boolean {
  if (!one || !other) return one === other;
  const hasLan = ({ id, createdDate }: LanRef, index: number): boolean =>
    id === other.lans[index]?.id && createdDate === other.lans[index].createdDate;
  return keyOf(one) === keyOf(other) && one.lans.length === other.lans.length && one.lans.every(hasLan);
}

/** A node that was taken back, or whose create was cut short, may never have known the gateway that it needs. */
export function needsGateway(node: Node, { template, revision }: PoolRecord): boolean {
  const { usesGateway, hasReservedAddress } = machineOf(node) ?? {};
  const { createNat, natId } = template.machine;
  const mayBeOfTemplate = [revision, unknownRevision].includes(node.revision) && !hasReservedAddress;
  return Boolean(usesGateway || ((createNat || natId) && mayBeOfTemplate));
}

export function lacking(lans: readonly LanRef[], among: readonly LanRef[]): LanRef[] {
  return lans.filter((lan) => !among.some((other) => isSameLan(lan, other)));
}

/** The nodes whose own templates agree with this one on these options, oldest first. */
function builtAlike({ record, nodes }: PoolState, template: PoolTemplate, options: OptionName[]): Node[] {
  const revisions = [record, ...record.earlier]
    .filter((known) => known.revision !== unknownRevision && agreeOn(options, known.template, template))
    .map(({ revision }) => revision);
  if (template !== record.template) revisions.push(revisionAmong(nodes, template));
  return nodes.filter((node) => machineOf(node)?.lans && revisions.includes(node.revision));
}

/** Whether a node shows where this template's nodes go. */
export function isShownByNodes(pool: PoolState, template: PoolTemplate): boolean {
  return builtAlike(pool, template, networkOptions).length > 0;
}

/** A node that was taken back has no known template. It counts if this one names no datacenter, and its location fits. */
function takenBackAlike({ nodes, place }: PoolState, { machine }: PoolTemplate): Node | undefined {
  const { datacenterId, datacenterName, location } = { ...defaultOptions, ...machine };
  if (datacenterId || datacenterName !== defaultOptions.datacenterName) return undefined;
  // One that has only just been adopted is in a datacenter that the pool has yet to read.
  const locationOf = (node: Node): string | undefined =>
    place.datacenters[networkOf(node)?.datacenter ?? '']?.seen?.reading?.location ??
    machineOf(node)?.location;
  return nodes.findLast(
    (node) => node.revision === unknownRevision && networkOf(node) && locationOf(node) === location,
  );
}

/**
 * Where this template's nodes go, whatever has been renamed since: where such nodes are, or were last. Without LANs
 * when only the datacenter is settled, and undefined when the names have yet to be looked up.
 */
export function homeFor(pool: PoolState, template: PoolTemplate): Network | undefined {
  const { home, template: stored } = pool.record;
  const isAtHome = (node: Node): boolean => isSameNetwork(networkOf(node), home);
  const alike = builtAlike(pool, template, networkOptions);
  const newest = alike.at(-1);
  if (home && agreeOn(networkOptions, stored, template) && (!newest || alike.some(isAtHome))) return home;
  if (newest) return networkOf(newest);
  const neighbour =
    builtAlike(pool, template, datacenterOptions).at(-1) ??
    (home ? undefined : takenBackAlike(pool, template));
  const same =
    home && agreeOn(datacenterOptions, stored, template) ? home : neighbour && networkOf(neighbour);
  if (same) return { ...same, lans: [] };
  const datacenter = template.machine.datacenterId?.trim().toLowerCase();
  return datacenter ? { endpoint: '', contractNumber: '', datacenter, lans: [] } : undefined;
}

/** One for each datacenter, with the LANs of all. In other fields the first of them counts. */
export function merged(networks: (HeldNetwork | undefined)[]): HeldNetwork[] {
  const byDatacenter = new Map<string, HeldNetwork>();
  for (const network of networks) {
    if (!network) continue;
    const known = byDatacenter.get(network.datacenter) ?? network;
    const more = lacking(network.lans, known.lans);
    byDatacenter.set(
      network.datacenter,
      more.length > 0 ? { ...known, lans: [...known.lans, ...more] } : known,
    );
  }
  return [...byDatacenter.values()];
}

/** What the pool has a use for. All else that it holds is due to be released. */
export function networksInUse({ record, nodes }: PoolState): Network[] {
  if (record.removing) return merged(nodes.map(networkOf));
  // Until a node of its template has been built, the next one may still go to any of them.
  const isSettled = nodes.some((node) => isBuilt(node) && node.revision === record.revision);
  // A node whose config names no LAN may be on any in its datacenter.
  const unplaced = nodes.filter((node) => !networkOf(node)).map((node) => machineOf(node)?.place?.datacenter);
  const inDoubt = (record.held ?? []).filter(({ datacenter }) => !isSettled || unplaced.includes(datacenter));
  return merged([...inDoubt, record.home, ...nodes.map(networkOf)]);
}

/** Where the next node goes, if the readings so far can tell. */
export function knownPlace(pool: PoolState): Located | undefined {
  const home = homeFor(pool, pool.record.template);
  const seen = home?.lans[0] && pool.place.datacenters[home.datacenter]?.seen;
  const isWhole = seen?.reading && lacking(home?.lans ?? [], seen.reading.lans).length === 0;
  return isWhole ? { stated: statedNetwork(pool.record.template), home, seen } : undefined;
}

/** Those of its built nodes, oldest first, or the one that it last had a node in. */
export function contractsOf({ record, nodes }: PoolState): string[] {
  const contracts = nodes.filter(isBuilt).flatMap((node) => machineOf(node)?.contract ?? []);
  return contracts.length === 0 && record.contract ? [record.contract] : contracts;
}

/** To a credential of another contract the pool's datacenter looks deleted, and new nodes would be built in that contract. */
export function whyWrongContract(pool: PoolState, contract: string | undefined): string | undefined {
  const own = contract === undefined ? [] : contractsOf(pool);
  if (own.length === 0 || own.some((one) => one === contract)) return undefined;
  return `the credential belongs to contract ${contract}, but ${pool.record.template.name} is in contract ${own.at(-1)}. Use a credential of that contract`;
}

/** The same, by the last reading of the datacenter that it builds in. */
export function whyWrongCredential(pool: PoolState): string | undefined {
  const datacenter = homeFor(pool, pool.record.template)?.datacenter;
  return datacenter && whyWrongContract(pool, pool.place.datacenters[datacenter]?.seen?.contract);
}

/** What a node's removal must leave standing. */
export function heldFor({ record }: Pick<PoolState, 'record'>, node: Node): Network | undefined {
  const { datacenter } = machineOf(node)?.place ?? record.home ?? {};
  return record.held?.find((held) => held.datacenter === datacenter);
}
