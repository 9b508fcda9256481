/** Labels, final names, and copies that lost an election. None of it is worth failing a machine for. */
import { CloudError } from '../../cloud-client/index.ts';
import { readMark, unmarked } from '../ledger/marks.ts';
import { labelAsMade, publish } from '../network/publish.ts';
import { closeSpares } from '../remove/remove.ts';
import type { Run } from '../run.ts';
import type { Site } from './network.ts';

/** After this long, a LAN gets its name even in a datacenter that is never idle. */
const overdueMs = 10 * 60_000;

const insideOf = ({ lans, gateway }: Site): (Site['lans'][number] | NonNullable<Site['gateway']>)[] =>
  gateway ? [...lans, gateway] : lans;

/**
 * A rename may queue behind every server that is being built on the LAN, and every later one behind it. So it
 * is left to the last of a crowd, and nobody waits for it. Our server is on the LAN, so its id is still its own.
 */
async function nameLan(run: Run, site: Site, lan: Site['lans'][number]): Promise<void> {
  const { id } = site.datacenter;
  const isOverdue = run.clock.now() - Date.parse(lan.createdDate) > overdueMs;
  if (lan.state === 'BUSY' || (!isOverdue && (await run.cloud.datacenters.get(id))?.state === 'BUSY')) return;
  await labelAsMade(run, id, lan, site.labels);
  await run.cloud.lans.rename(id, lan.id, unmarked(lan.name));
}

async function nameGateway(run: Run, site: Site, gateway: NonNullable<Site['gateway']>): Promise<void> {
  const { id } = site.datacenter;
  const { natGateways, requests } = run.cloud;
  await labelAsMade(run, id, gateway, site.labels);
  const renaming = await natGateways.update(id, gateway.id, { name: unmarked(gateway.name) });
  await requests.wait(renaming, { expectedMs: 4000 });
}

/** While the server is being built. Whatever cannot be done at once is left for the end. */
export function tidyEarly(run: Run, site: Site): Promise<void> {
  return closeSpares({ ...run, labelPatienceMs: 0 }, site.datacenter.id, insideOf(site), { last: false });
}

export async function tidy(whole: Run, site: Site): Promise<void> {
  const run = { ...whole, labelPatienceMs: 30_000 };
  const attempt = (what: string, work: Promise<void>): Promise<void> =>
    work.catch((error: unknown) => {
      if (!(error instanceof CloudError)) throw error;
      run.say(`Warning: could not ${what}: ${error.message}`);
    });
  for (const shared of [site.datacenter, ...insideOf(site)]) {
    await attempt(`label ${shared.name}`, publish(run, site.datacenter.id, shared, site.labels));
  }
  const { gateway } = site;
  if (gateway && readMark(gateway.name))
    await attempt(`rename ${gateway.name}`, nameGateway(run, site, gateway));
  await closeSpares(run, site.datacenter.id, insideOf(site), { last: true });
  for (const lan of site.lans.filter(({ name }) => readMark(name))) {
    await attempt(`rename ${lan.name}`, nameLan(run, site, lan));
  }
}
