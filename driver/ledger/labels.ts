/**
 * The driver's labels. LANs and NAT gateways take none, so theirs go on their datacenter. Keys and values
 * stay within 63 of a-z and 0-9, the narrowest rule that IONOS's own tools apply.
 */
import {
  type IpBlockId,
  ipBlockId,
  type Label,
  type LanId,
  lanId,
  type NatGateway,
  type NatGatewayId,
  natGatewayId,
} from '../../cloud-client/index.ts';
import { ownerIdLength, randomId } from './marks.ts';

export const labelPrefix = 'im1';
/** On a server, volume or IP block whose removal has begun. */
export const removingKey = 'im1removing';
/** On the server of a pool's protected node. Its value is the owner id. */
export const protectedKey = 'im1protected';
/** On the server of a node whose pool knows its cluster. Its value names that cluster. */
export const clusterKey = 'im1cluster';

/** Something that several machines can use. */
export interface Shared {
  kind: 'datacenter' | 'lan' | 'natGateway';
  id: string;
  createdDate: string;
}

const compact = (uuid: string): string => uuid.replaceAll('-', '');
const expand = (hex = ''): string => hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
const seconds = (ms: number): number => Math.floor(ms / 1000);

export const removingValue = (owner: string, now: number): string => `${owner}t${seconds(now)}`;

/** When this owner's removal last worked on the resource, if the value is its. */
export function removingSince(value: string | undefined, owner: string): number | undefined {
  return value?.startsWith(`${owner}t`) ? Number(value.slice(owner.length + 1)) * 1000 : undefined;
}

/** Names a resource by its id alone, as the path of a DELETE does. */
function address({ kind, id }: Pick<Shared, 'kind' | 'id'>): string {
  return { datacenter: 'dc', lan: `l${id}`, natGateway: `g${compact(id)}` }[kind];
}

/** Names one resource for good. LAN ids are reused, so a LAN's includes its creation time. */
function identity(shared: Shared): string {
  return shared.kind === 'lan'
    ? `${address(shared)}t${seconds(Date.parse(shared.createdDate))}`
    : address(shared);
}

export const madeKey = (shared: Shared): string => `im1made${identity(shared)}`;
export const keepKey = (shared: Shared): string => `im1keep${identity(shared)}`;

export function findLabel(labels: readonly Label[], key: string): Label | undefined {
  return labels.find((label) => label.key === key);
}

/** The LAN or gateway that an `im1made` or `im1keep` label is about. */
export function subjectOf(key: string): { lan?: LanId; gateway?: NatGatewayId } {
  const [, lan, gateway] = /^im1(?:made|keep)(?:l(\d+)t\d+|g([0-9a-f]{32}))$/.exec(key) ?? [];
  return { lan: lanId.safeParse(lan).data, gateway: natGatewayId.safeParse(expand(gateway)).data };
}

export interface GatewayRecord {
  owner: string;
  /** What `gatewayParts` was when it was made: any more are someone else's. */
  parts: number;
  block?: IpBlockId;
}

export function gatewayValue({ owner, parts, block }: GatewayRecord): string {
  return `${owner}n${parts}${block ? `b${compact(block)}` : ''}`;
}

export function readGatewayValue(value: string): GatewayRecord | undefined {
  const [, owner, parts, block] = /^([a-z0-9]{16})n(\d+)(?:b([0-9a-f]{32}))?$/.exec(value) ?? [];
  return owner ? { owner, parts: Number(parts), block: ipBlockId.safeParse(expand(block)).data } : undefined;
}

/** Says that the driver joined this LAN to this gateway. */
export const linkKey = (lan: LanId, gateway: NatGatewayId): string => `im1linkl${lan}g${compact(gateway)}`;

export function readLink(key: string): { lan: LanId; gateway: NatGatewayId } | undefined {
  const [, lan, gateway] = /^im1linkl(\d+)g([0-9a-f]{32})$/.exec(key) ?? [];
  const link = { lan: lanId.safeParse(lan).data, gateway: natGatewayId.safeParse(expand(gateway)).data };
  return link.lan && link.gateway ? { lan: link.lan, gateway: link.gateway } : undefined;
}

/** Marks a rule as added with the link of this LAN, so that it goes with that link. */
export const linkRuleName = (name: string, lan: LanId): string => `${name} im1linkl${lan}`;

export function linkRules({ rules }: NatGateway, lan: LanId): NatGateway['rules'] {
  return rules.filter(({ name }) => name.endsWith(linkRuleName('', lan)));
}

/** Its rules, flow logs, addresses and LANs, apart from the LANs that the driver joined to it later and their rules. */
export function gatewayParts(gateway: NatGateway, labels: readonly Label[]): number {
  const lans = gateway.lans.filter(({ id }) => !findLabel(labels, linkKey(id, gateway.id)));
  const rules = gateway.rules.filter(({ name }) => !/ im1linkl\d+$/.test(name));
  return rules.length + gateway.flowLogCount + gateway.publicIps.length + lans.length;
}

/** Says that a removal is about to delete something. See "Closing a shared network" in docs/internals/ownership.md. */
export interface ClosingLabel {
  key: string;
  author: string;
  /** What is being closed, as `address` writes it. */
  target: string;
  /** The date on the author's clock. */
  since: number;
}

/** A removal that is running deletes the resource, or withdraws its label, within about this time. */
export const closingMs = 60_000;

const ownerPartLength = 10;

/**
 * Names one removal: the start of the owner id, and a random rest. Release 0.1.0 wrote the whole owner id here.
 * The length is the same, so each release respects the other's labels, and `isSameOwner` holds for both forms.
 */
export function newClosingAuthor(owner: string, random: () => number): string {
  return owner.slice(0, ownerPartLength) + randomId(random, ownerIdLength - ownerPartLength);
}

export function isSameOwner(author: string, other: string): boolean {
  return author.slice(0, ownerPartLength) === other.slice(0, ownerPartLength);
}

/** Covers the id and not just this resource, since a stalled DELETE would hit a later LAN of that id too. */
export function closingLabel(shared: Pick<Shared, 'kind' | 'id'>, author: string, now: number): Label {
  return { key: `im1close${author}${address(shared)}`, value: String(seconds(now)) };
}

export function covers({ target }: ClosingLabel, shared: Pick<Shared, 'kind' | 'id'>): boolean {
  return target === address(shared);
}

/** The closing labels on one resource, or on all. */
export function closings(labels: readonly Label[], shared?: Pick<Shared, 'kind' | 'id'>): ClosingLabel[] {
  const all = labels.flatMap(({ key, value }) => {
    const [, author, target] = /^im1close([a-z0-9]{16})(.+)$/.exec(key) ?? [];
    return author && target ? [{ key, author, target, since: Number(value) * 1000 }] : [];
  });
  return shared ? all.filter((label) => covers(label, shared)) : all;
}
