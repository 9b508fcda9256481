/** A NAT gateway, with the changes that the driver makes to one. */
import type { Lan, NatGateway, NatLan } from '../../../cloud-client/index.ts';
import { gatewayBlockName, marked } from '../../ledger/marks.ts';
import { unlessForbidden } from '../../run/cloud-errors.ts';
import { type DatacenterProbe, existing, reserveAddress } from './probe.ts';
import { probeTargets } from './targets.ts';

export async function probeGateway(probe: DatacenterProbe, lan: Lan): Promise<void> {
  const { report, cloud, datacenter, mark, longName } = probe;
  const blockName = gatewayBlockName(longName, mark);
  const block = await reserveAddress(probe, blockName);
  report.judge("a gateway's IP block keeps its name", block.name === blockName);
  report.note('a private LAN states its address block', lan.ipv4CidrBlock ?? 'no');

  const name = marked(longName, mark);
  const publicIp = existing('address', block.ips[0]);
  const sourceSubnet = lan.ipv4CidrBlock ?? '10.0.0.0/24';
  const posted = await unlessForbidden(
    cloud.natGateways.create(datacenter, {
      name,
      publicIps: [publicIp],
      lans: [{ id: lan.id, gatewayIps: ['10.0.0.1'] }],
      rules: [{ name: 'Outbound', type: 'SNAT', protocol: 'ALL', publicIp, sourceSubnet }],
      flowLogs: [],
    }),
  );
  if (!posted) return report.add('untested', 'NAT gateways', 'the credential may not make one');
  const { id } = posted.resource;
  probe.madeIds.add(id);
  await cloud.requests.wait(posted.requestId);
  const read = async (): Promise<NatGateway> =>
    existing('gateway', await cloud.natGateways.get(datacenter, id));
  const update = async (lans?: NatLan[]): Promise<NatGateway> => {
    const changes = { name: longName, publicIps: [publicIp], lans };
    await cloud.requests.wait(await cloud.natGateways.update(datacenter, id, changes));
    return read();
  };

  report.judge("a gateway's name keeps its mark", (await read()).name === name);
  await probeTargets(probe, 'gateway', posted);
  const renamed = await update();
  report.judge(
    'a renamed gateway keeps its address, LAN and rule',
    renamed.name === longName &&
      renamed.publicIps[0] === publicIp &&
      renamed.lans[0]?.id === lan.id &&
      renamed.ruleCount === 1,
  );
  report.judge("a gateway's last LAN can be taken off it", (await update([])).lans.length === 0);
  report.note('ipConsumers shows a gateway', Boolean((await cloud.ipBlocks.get(block.id))?.consumers.length));
}
