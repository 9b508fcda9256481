/** A server that is posted with its volume and NIC: what the API shows while it is built, then, and once it is gone. */

import type { Accepted, Datacenter, IpBlock, Lan, Server } from '../../../cloud-client/index.ts';
import { allEnded } from '../../../support/promises.ts';
import { marked } from '../../ledger/marks.ts';
import { ignoreErrors } from '../../run/cloud-errors.ts';
import { isPending } from '../../run/request-log.ts';
import { nameOf } from '../names.ts';
import { type DatacenterProbe, existing, judgeLag, withVersionStep } from './probe.ts';
import { probeTargets } from './targets.ts';

interface Network {
  lan: Lan;
  block: IpBlock;
}

async function probeBuild(
  probe: DatacenterProbe,
  { lan, block }: Network,
  publicKey: string,
): Promise<Accepted<Server>> {
  const { report, cloud, datacenter, mark, longName, madeIds } = probe;
  const name = marked(longName, mark);
  const posted = await cloud.servers.create(datacenter, {
    name: longName,
    type: 'ENTERPRISE',
    cores: 1,
    ram: 1024,
    volumes: [{ name, type: 'HDD', size: 20, imageAlias: 'ubuntu:latest', sshKeys: [publicKey] }],
    // An empty list of rules blocks everything inbound.
    nics: [{ name, lan: lan.id, dhcp: true, ips: block.ips, firewallRules: [] }],
  });
  for (const { id } of [posted.resource, ...posted.resource.volumes]) madeIds.add(id);

  const state = (await cloud.datacenters.get(datacenter))?.state;
  const labelling = cloud.labels.set({ kind: 'datacenter', id: datacenter }, 'doctor', 'building');
  const labelled = await ignoreErrors(
    ['refused'],
    labelling.then(() => true),
  );
  const status = await cloud.requests.status(posted.requestId);
  const check = 'a datacenter is BUSY while a server is built in it';
  if (status && !isPending(status)) report.add('untested', check, 'the build ended too soon');
  else {
    report.judge(check, state === 'BUSY', state);
    report.note('a datacenter takes labels during a build', Boolean(labelled));
  }
  await cloud.requests.wait(posted.requestId);
  return posted;
}

async function probeReferences(
  probe: DatacenterProbe,
  { lan, block }: Network,
  server: Server,
): Promise<void> {
  const { report, cloud, datacenter, runId } = probe;
  const { id: volumeId } = existing('volume', server.volumes[0]);
  report.judge(
    'resources name their maker and date',
    server.createdBy &&
      server.createdBy === lan.createdBy &&
      Date.parse(server.createdDate) >= Date.parse(lan.createdDate),
  );
  const holdsAll = (found: Datacenter | undefined): boolean | undefined =>
    found?.contents?.servers?.includes(server.id) &&
    found.contents.volumes?.includes(volumeId) &&
    found.contents.lans?.includes(lan.id);
  report.judge(
    'a datacenter at depth 1 names its contents',
    holdsAll(await cloud.datacenters.get(datacenter, { depth: 1 })),
  );
  report.judge(
    'a list of datacenters at depth 2 names their contents',
    (await cloud.datacenters.list({ name: nameOf(runId, 'api'), depth: 2 })).some(holdsAll),
  );
  report.judge(
    "a LAN's NICs lead to their server",
    (await cloud.lans.get(datacenter, lan.id))?.nics[0]?.serverId === server.id,
  );
  const consumer = (await cloud.ipBlocks.get(block.id))?.consumers[0];
  report.judge(
    'ipConsumers names the server and its datacenter',
    consumer?.serverId === server.id && consumer.datacenterId === datacenter,
  );
  report.judge(
    "an attached volume's bootServer is its server",
    (await cloud.volumes.get(datacenter, volumeId))?.bootServer === server.id,
  );
}

async function probeDelete(probe: DatacenterProbe, { lan, block }: Network, server: Server): Promise<void> {
  const { report, cloud, datacenter } = probe;
  await withVersionStep(probe, 'server deleted', async () =>
    cloud.requests.wait(await cloud.servers.delete(datacenter, server.id)),
  );
  // Side by side, since a 404 is believed only once the list agrees, and waiting for that would hide the list's lag.
  const [read, volume] = await allEnded([
    cloud.servers.get(datacenter, server.id),
    cloud.volumes.get(datacenter, existing('volume', server.volumes[0]).id),
    judgeLag(
      probe,
      'a deleted server leaves the list',
      async () => (await cloud.servers.list(datacenter)).length === 0,
    ),
  ]);
  report.judge('a deleted server is 404 at once', !read);
  report.judge("a deleted server's volume survives, with no bootServer", volume && !volume.bootServer);
  await judgeLag(
    probe,
    "a deleted server's NIC leaves the LAN",
    async () => (await cloud.lans.get(datacenter, lan.id))?.nics.length === 0,
  );
  await judgeLag(
    probe,
    'a deleted server leaves ipConsumers',
    async () => (await cloud.ipBlocks.get(block.id))?.consumers.length === 0,
  );
}

export async function probeServer(
  probe: DatacenterProbe,
  network: Network,
  publicKey: string,
): Promise<void> {
  const { report, cloud, datacenter, mark, longName } = probe;
  const posted = await withVersionStep(probe, 'server made', () => probeBuild(probe, network, publicKey));
  const { id } = posted.resource;
  await judgeLag(probe, 'a built server is listed with its NIC', async () =>
    (await cloud.servers.list(datacenter)).some((found) => found.id === id && found.nics.length > 0),
  );
  const server = existing('server', await cloud.servers.get(datacenter, id));
  report.judge(
    "a nested volume's and NIC's names keep their marks",
    [server.volumes[0], server.nics[0]].every((part) => part?.name === marked(longName, mark)),
  );
  report.note(
    "the reply to a server's POST names its volume",
    server.volumes.some((volume) => volume.id === posted.resource.volumes[0]?.id),
  );
  await probeTargets(probe, 'server', posted);
  await probeReferences(probe, network, server);
  await probeDelete(probe, network, server);
}
