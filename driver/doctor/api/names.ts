/** A mark is at the end of a name, so it is lost if the API silently cuts names short. */
import type { IpBlock, Lan } from '../../../cloud-client/index.ts';
import { marked } from '../../ledger/marks.ts';
import { ignoreErrors } from '../../run/cloud-errors.ts';
import {
  type DatacenterProbe,
  existing,
  judgeLag,
  makeLan,
  reserveAddress,
  withVersionStep,
} from './probe.ts';

const longestMachineName = 253;

export async function probeIpBlock(probe: DatacenterProbe): Promise<IpBlock> {
  const { report, cloud, mark, longName } = probe;
  const name = marked(longName, mark);
  const block = await reserveAddress(probe, name);
  report.judge(`an IP block's name keeps ${name.length} characters`, block.name === name);
  await judgeLag(probe, 'an IP block is listed by a part of its name', async () =>
    (await cloud.ipBlocks.list({ name: mark.owner })).some((found) => found.id === block.id),
  );
  return block;
}

/** A refusal is safe: the create fails, and has made nothing without a mark. */
export async function probeLongestName(probe: DatacenterProbe): Promise<void> {
  const { report, mark, longName } = probe;
  const name = marked(longName.padEnd(longestMachineName, 'x'), mark);
  const block = await ignoreErrors(['refused', 'request-failed'], reserveAddress(probe, name));
  report.judge(
    `a name of ${name.length} characters is kept whole or refused`,
    !block || block.name === name,
    block ? `${block.name.length} are kept` : 'refused',
  );
}

export async function probeLan(probe: DatacenterProbe): Promise<Lan> {
  const { report, cloud, datacenter, mark, longName } = probe;
  const name = marked(longName, mark);
  const lan = await makeLan(probe, name, true);
  report.judge("a LAN's name keeps its mark", lan.name === name);
  await judgeLag(probe, 'a built LAN is listed', async () =>
    (await cloud.lans.list(datacenter)).some((found) => found.id === lan.id),
  );
  await withVersionStep(probe, 'LAN renamed', async () =>
    cloud.requests.wait(await cloud.lans.rename(datacenter, lan.id, longName)),
  );
  const renamed = existing('LAN', await cloud.lans.get(datacenter, lan.id));
  report.judge(
    'a renamed LAN stays public and keeps its creation date',
    renamed.name === longName && renamed.public && renamed.createdDate === lan.createdDate,
  );
  return lan;
}
