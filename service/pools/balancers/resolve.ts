import type { ForwardingRule, NetworkBalancer } from '../../../cloud-client/index.ts';
import { quote, suggest } from '../../../support/text.ts';
import type { BalancerEntry } from '../../template/index.ts';
import { isSameEntry, type Membership } from '../model/targets.ts';

export interface Found {
  balancer: NetworkBalancer;
  rule: ForwardingRule;
}

function pick<Item extends { id: string; name: string }>(
  items: Item[],
  typed: string,
  owner: string,
  noun: string,
): Item | string {
  const matches = items.filter(({ id, name }) => name === typed || id === typed.toLowerCase());
  if (matches.length > 1)
    return `${owner} has ${matches.length} ${noun}s named ${quote(typed)}; give the id of one: ${matches.map(({ id }) => id).join(', ')}`;
  const names = items.map(({ name }) => name);
  return (
    matches[0] ??
    `${owner} has no ${noun} ${quote(typed)}${names.length > 0 ? `; ${suggest(typed, names)}` : ''}`
  );
}

export function findRule(
  balancers: NetworkBalancer[],
  { balancerId, ruleId }: Pick<Membership, 'balancerId' | 'ruleId'>,
): Found | undefined {
  const balancer = balancers.find(({ id }) => id === balancerId);
  const rule = balancer?.rules.find(({ id }) => id === ruleId);
  return balancer && rule && { balancer, rule };
}

/** The entry's rule, or why there is none. A rule that is in use stays so when it is renamed, or gains a namesake. */
export function resolve(
  entry: BalancerEntry,
  balancers: NetworkBalancer[],
  recorded: Membership[] = [],
): Found | string {
  const inUse = recorded
    .filter((one) => isSameEntry(one, entry))
    .map((one) => findRule(balancers, one))
    .find(Boolean);
  if (inUse) return inUse;
  const balancer = pick(balancers, entry.name, "the nodes' datacenter", 'network load balancer');
  if (typeof balancer === 'string') return balancer;
  const rule = pick(balancer.rules, entry.rule, `load balancer ${balancer.name}`, 'forwarding rule');
  return typeof rule === 'string' ? rule : { balancer, rule };
}
