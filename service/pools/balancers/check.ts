/** What can be known of a template's `loadBalancers` before it is stored. It only reads. */
import {
  defaultOptions,
  despite,
  directCaller,
  Findings,
  findDatacenter,
  findNetwork,
  readSpec,
} from '../../../driver/internal.ts';
import type { PoolTemplate } from '../../template/index.ts';
import { connect } from '../context.ts';
import { excusedOptions } from '../inherited.ts';
import type { Observer } from '../observe/observer.ts';
import { within } from '../requests/check.ts';
import { isBuilt } from '../state/node.ts';
import type { Pool } from '../state/pool.ts';
import { isSameEntry } from './records.ts';
import { resolve } from './resolve.ts';
import { addressOn, lacksReading, namesOf, placeOf } from './wanted.ts';

export function hasNewEntries({ record }: Pool, { loadBalancers = [] }: PoolTemplate): boolean {
  return loadBalancers.some(
    (entry) => !record.template.loadBalancers?.some((old) => isSameEntry(old, entry)),
  );
}

/** The problems, each with its place in the template. */
export async function checkBalancers(
  pool: Pool,
  observer: Observer,
  template: PoolTemplate,
): Promise<string[]> {
  const { context } = pool;
  const { loadBalancers: entries, machine, name } = template;
  if (!entries) return [];
  if (pool.nodes.some(lacksReading)) await observer.read([pool]);
  return within(context, 'checking the load balancers', async (signal) => {
    const cloud = (await connect(context, machine)).with({ signal });
    // The check of the machine reports these findings.
    const findings = new Findings(context.runtime.wording);
    const caller = directCaller(machine, excusedOptions(pool, template));
    const spec = readSpec(findings, name, { ...defaultOptions, ...machine }, caller);
    const datacenter = await findDatacenter(findings, cloud, spec);
    if (!datacenter)
      return [
        "loadBalancers: the nodes' datacenter does not exist yet, so it has no load balancer; set machine.datacenterId or machine.datacenterName to the balancer's",
      ];
    const balancers = await despite(['forbidden'], cloud.networkBalancers.list(datacenter.id));
    if (!balancers) return ['loadBalancers: this account may not read network load balancers'];
    const { lan, additionalLans } = await findNetwork(findings, cloud, spec, datacenter);
    const { record, nodes } = pool;

    return entries.flatMap((entry, index) => {
      const at = `loadBalancers[${index}]`;
      const found = resolve(entry, balancers, record.balancers);
      if (typeof found === 'string') return `${at}: ${found}`;
      const { targetLan } = found.balancer;
      const theLan = `LAN ${targetLan}, the target LAN of load balancer ${found.balancer.name}`;
      if (![lan, ...additionalLans].some((one) => one?.id === targetLan))
        return `${at}: a node would have no NIC on ${theLan}; name that LAN in machine.lanId, machine.lanName or machine.additionalLans`;
      if (!hasNewEntries(pool, { ...template, loadBalancers: [entry] })) return [];
      const elsewhere = nodes
        .filter((node) => isBuilt(node) && !node.leaving && node.server?.found)
        .filter((node) => placeOf(node)?.datacenter !== datacenter.id || !addressOn(node, targetLan));
      return elsewhere.length === 0
        ? []
        : `${at}: there is no NIC on ${theLan}, in ${namesOf(elsewhere)}; apply the LAN and roll the pool first`;
    });
  });
}
