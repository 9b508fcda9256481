/** What a pool's record says of its load balancer targets. */
import * as z from 'zod';
import type { BalancerEntry } from '../../template/index.ts';

const member = z.object({
  ip: z.string(),
  /** `adding` and `removing` are stored before the write. `theirs`: someone else had put the same target there. */
  state: z.enum(['adding', 'ours', 'removing', 'theirs']),
});

const place = z.object({ endpoint: z.string(), contractNumber: z.string(), datacenter: z.string() });

const membership = z.object({
  /** These three are as the template has them. */
  name: z.string(),
  rule: z.string(),
  port: z.int(),
  place,
  balancerId: z.string(),
  ruleId: z.string(),
  /** By the node's owner id. */
  members: z.record(z.string(), member),
});

export interface Member {
  ip: string;
  state: 'adding' | 'ours' | 'removing' | 'theirs';
}

/** A datacenter, and the account that it is in. */
export interface Place {
  endpoint: string;
  contractNumber: string;
  datacenter: string;
}

/** A pool's targets in one forwarding rule, on one port. */
export interface Membership extends BalancerEntry {
  place: Place;
  balancerId: string;
  ruleId: string;
  members: Record<string, Member>;
}

export const memberships: z.ZodType<Membership[]> = z.array(membership);

export function isSameEntry(one: BalancerEntry, other: BalancerEntry): boolean {
  return one.name === other.name && one.rule === other.rule && one.port === other.port;
}

export function describeEntry({ name, rule, port }: BalancerEntry): string {
  return `rule ${rule} of load balancer ${name}, port ${port}`;
}

/** Whether the last reading of the entry's rule showed the node in it. */
export function isTarget(owner: string, entry: BalancerEntry, recorded: Membership[] = []): boolean {
  return recorded.some((one) => {
    const state = one.members[owner]?.state;
    return (state === 'ours' || state === 'theirs') && isSameEntry(one, entry);
  });
}

/** Whether the rule holds, or may hold, a target that the pool wrote for the node. */
export function mayHaveTarget({ members }: Membership, owner: string): boolean {
  return (members[owner]?.state ?? 'theirs') !== 'theirs';
}
