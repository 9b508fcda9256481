/** What the driver assumes of the API, tried call by call in a datacenter that exists for nothing else. */
import type { Cloud, Lan } from '../../../cloud-client/index.ts';
import { marked } from '../../ledger/marks.ts';
import { probeLabels, probeNewDatacenter, probeSecondUser } from './datacenter.ts';
import { probeGateway } from './gateway.ts';
import { probeIpBlock, probeLan, probeLongestName } from './names.ts';
import { type ApiProbe, type DatacenterProbe, makeLan, withVersionStep } from './probe.ts';
import { probeServer } from './server.ts';

/** Deletes the LAN and makes a private one. The driver tells two LANs of one id apart by their dates. */
async function probeLanReplacement(probe: DatacenterProbe, old: Lan): Promise<Lan> {
  const { report, cloud, datacenter, mark, longName } = probe;
  await withVersionStep(probe, 'LAN deleted', async () =>
    cloud.requests.wait(await cloud.lans.delete(datacenter, old.id)),
  );
  // Dates are in whole seconds.
  await probe.clock.sleep(1000, probe.signal);
  const lan = await makeLan(probe, marked(longName, mark), false);
  report.note("a deleted LAN's id is used again", lan.id === old.id);
  report.judge(
    'a later LAN has a later creation date',
    Date.parse(lan.createdDate) > Date.parse(old.createdDate),
  );
  return lan;
}

/** A removal notices other users' changes by the version. Steps above 1 only make it wait a little longer. */
function judgeVersionSteps({ report, versionSteps }: DatacenterProbe): void {
  report.judge(
    "a datacenter's version grows with each change in it",
    versionSteps.every(({ step }) => step >= 1),
    versionSteps.map(({ change, step }) => `${change} ${step < 0 ? '' : '+'}${step}`).join(', '),
  );
}

/** Leaves the datacenter and its addresses to the clean-up. */
export async function probeApi(
  base: ApiProbe,
  { publicKey, secondUser }: { publicKey: string; secondUser?: Cloud },
): Promise<void> {
  const created = await probeNewDatacenter(base);
  await probeLabels(base, created.id);
  await probeSecondUser(base, created, secondUser);

  const probe: DatacenterProbe = { ...base, datacenter: created.id, versionSteps: [] };
  const block = await probeIpBlock(probe);
  const lan = await probeLan(probe);
  await probeServer(probe, { lan, block }, publicKey);
  const privateLan = await probeLanReplacement(probe, lan);
  judgeVersionSteps(probe);
  await probeGateway(probe, privateLan);
  await probeLongestName(probe);
}
