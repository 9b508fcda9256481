/** What the driver takes for granted of the API, tried in a datacenter that exists for nothing else. */
import { type Clock, type Cloud, hasKind } from '../../cloud-client/index.ts';
import {
  datacenterDescription,
  gatewayBlockName,
  type Mark,
  marked,
  randomId,
  readMark,
} from '../../driver/ledger/marks.ts';
import { despite } from '../../driver/run/cloud-errors.ts';
import { hasTag, isPending, madeBy } from '../../driver/run/request-log.ts';
import { settleMs } from '../../driver/run/run.ts';
import { messageOf } from '../../support/errors.ts';

export interface Result {
  assumption: string;
  /** `noted` is a measurement, or behaviour that the driver copes with either way. */
  verdict: 'holds' | 'BROKEN' | 'noted';
  detail?: string;
}

export interface Trial {
  cloud: Cloud;
  clock: Clock;
  random(): number;
  location: string;
  publicKey: string;
  report(result: Result): void;
  /** Ends the trial, but not its clean-up. */
  signal?: AbortSignal;
}

/** How the clean-up knows what is this run's. Ids count too, since names that survive are on trial. */
interface Footprint {
  mark: Mark;
  name: string;
  made: Set<string>;
}

/** The longest that Rancher gives a machine. */
const longName = 'ionos-machine-live-test-'.padEnd(63, 'x');
const longestLagMs = 120_000;
const cleanUpRounds = 6;

async function examine(
  { cloud: base, clock, location, publicKey, report, signal }: Trial,
  { mark, name, made }: Footprint,
) {
  const cloud = base.with({ tag: mark.owner, signal });
  const judge = (assumption: string, holds: unknown, detail?: string) =>
    report({ assumption, verdict: holds ? 'holds' : 'BROKEN', detail });
  const note = (assumption: string, detail: string) => report({ assumption, verdict: 'noted', detail });
  const wait = (request) => cloud.requests.wait(request);

  async function lag(what: string, look: () => Promise<unknown>) {
    const started = clock.now();
    let missedAt = started;
    while (!(await look()) && missedAt - started < longestLagMs) {
      await clock.sleep(1000, signal);
      missedAt = clock.now();
    }
    const ms = missedAt - started;
    judge(`${what} within ${settleMs / 1000} s`, ms <= settleMs, `${(ms / 1000).toFixed(1)} s`);
  }

  const description = datacenterDescription(mark);
  const newDatacenter = await cloud.datacenters.create({ name, description, location });
  const { id } = newDatacenter.resource;
  made.add(id);
  await lag('a new request is in the log', async () =>
    (
      await cloud.requests.list({
        method: 'POST',
        url: '/datacenters',
        createdAfter: clock.now() - longestLagMs,
      })
    ).some((request) => request.id === newDatacenter.requestId),
  );
  await wait(newDatacenter.requestId);
  await lag('a built datacenter is listed by name', async () =>
    (await cloud.datacenters.list({ name })).some((found) => found.id === id),
  );
  judge(
    "a datacenter's description keeps its mark",
    (await cloud.datacenters.get(id))?.description === description,
  );

  const logged = async (filter) =>
    (await cloud.requests.list({ method: 'POST', createdAfter: clock.now() - 3_600_000, ...filter })).find(
      (request) => request.id === newDatacenter.requestId,
    );
  const request = await logged({ url: '/datacenters' });
  judge('the request log shows the User-Agent', request && hasTag(request, mark.owner));
  judge('the request log can be filtered by User-Agent', await logged({ headers: mark.owner }));
  note('the request log can be filtered by body', (await logged({ body: mark.owner })) ? 'yes' : 'no');
  judge("a request's targets name what it made", request && madeBy(request) === id);

  const target = { kind: 'datacenter', id } as const;
  const [key, value] = ['im1'.padEnd(63, 'k'), '0'.padEnd(63, 'v')];
  const labelValue = async () => (await cloud.labels.list(target)).find((label) => label.key === key)?.value;
  await cloud.labels.set(target, key, value);
  judge('a label of 63 and 63 characters is listed at once', (await labelValue()) === value);
  await cloud.labels.set(target, key, 'changed');
  judge("a label's value can be replaced", (await labelValue()) === 'changed');
  judge(
    "a label is in the contract's list of labels",
    (await cloud.labels.listAll({ key: 'im1' })).some(({ resourceId }) => resourceId === id),
  );
  await cloud.labels.remove(target, key);
  judge('a removed label is gone at once', (await labelValue()) === undefined);

  async function reserve(blockName: string) {
    const parent = location.split('/').slice(0, 2).join('/');
    const { resource, requestId } = await cloud.ipBlocks.create({
      name: blockName,
      location: parent,
      size: 1,
    });
    made.add(resource.id);
    await wait(requestId);
    return cloud.ipBlocks.get(resource.id);
  }
  async function makeLan(isPublic: boolean) {
    const wanted = { name: marked(longName, mark), public: isPublic, ipv6: false };
    const { resource, requestId } = await cloud.lans.create(id, wanted);
    await wait(requestId);
    return cloud.lans.get(id, resource.id);
  }

  const markedName = marked(longName, mark);
  const block = await reserve(markedName);
  judge(`an IP block's name keeps ${markedName.length} characters`, block.name === markedName);
  await lag('an IP block is listed by a part of its name', async () =>
    (await cloud.ipBlocks.list({ name: mark.owner })).some((found) => found.id === block.id),
  );
  const lan = await makeLan(true);
  judge("a LAN's name keeps its mark", lan.name === markedName);
  await lag('a built LAN is listed', async () =>
    (await cloud.lans.list(id)).some((found) => found.id === lan.id),
  );
  await wait(await cloud.lans.rename(id, lan.id, longName));
  const renamed = await cloud.lans.get(id, lan.id);
  judge(
    'a renamed LAN stays public and keeps its creation date',
    renamed.name === longName && renamed.public && renamed.createdDate === lan.createdDate,
  );

  const newServer = await cloud.servers.create(id, {
    name: longName,
    type: 'ENTERPRISE',
    cores: 1,
    ram: 1024,
    volumes: [{ name: markedName, type: 'HDD', size: 20, imageAlias: 'ubuntu:latest', sshKeys: [publicKey] }],
    // An empty list of rules blocks everything inbound.
    nics: [{ name: markedName, lan: lan.id, dhcp: true, ips: block.ips, firewallRules: [] }],
  });
  const { state } = await cloud.datacenters.get(id);
  const labelled = await despite(
    ['refused'],
    cloud.labels.set(target, key, value).then(() => true),
  );
  const status = await cloud.requests.status(newServer.requestId);
  const busy = 'a datacenter is BUSY while a server is built in it';
  if (status && !isPending(status)) note(busy, 'not seen: the build ended too soon');
  else judge(busy, state === 'BUSY', state);
  note('a datacenter takes labels during a build', labelled ? 'yes' : 'no');
  await wait(newServer.requestId);

  const serverId = newServer.resource.id;
  await lag('a built server is listed with its NIC', async () =>
    (await cloud.servers.list(id)).some(
      (found) => found.id === serverId && found.nics[0]?.name === markedName,
    ),
  );
  const server = await cloud.servers.get(id, serverId);
  const [volume] = server.volumes;
  judge(
    "a nested volume's and NIC's names keep their marks",
    [volume, server.nics[0]].every((part) => part?.name === markedName),
  );
  note(
    "the reply to a server's POST names its volume",
    newServer.resource.volumes[0]?.id === volume.id ? 'yes' : 'no',
  );
  judge(
    'resources name their maker and date',
    server.createdBy &&
      server.createdBy === lan.createdBy &&
      Date.parse(server.createdDate) >= Date.parse(lan.createdDate),
  );
  const holdsAll = ({ contents = {} }) =>
    contents.servers?.includes(serverId) &&
    contents.volumes?.includes(volume.id) &&
    contents.lans?.includes(lan.id);
  judge(
    'a datacenter at depth 1 names its contents',
    holdsAll(await cloud.datacenters.get(id, { depth: 1 })),
  );
  judge(
    'a list of datacenters at depth 2 does too',
    (await cloud.datacenters.list({ name, depth: 2 })).some(holdsAll),
  );
  judge(
    "a LAN's NICs lead to their server",
    (await cloud.lans.get(id, lan.id)).nics[0]?.serverId === serverId,
  );
  const [consumer] = (await cloud.ipBlocks.get(block.id)).consumers;
  judge(
    'ipConsumers names the server and its datacenter',
    consumer?.serverId === serverId && consumer.datacenterId === id,
  );
  judge(
    "an attached volume's bootServer is its server",
    (await cloud.volumes.get(id, volume.id)).bootServer === serverId,
  );

  await wait(await cloud.servers.delete(id, serverId));
  judge('a deleted server is 404 at once', !(await cloud.servers.get(id, serverId)));
  const survivor = await cloud.volumes.get(id, volume.id);
  judge('its volume survives, with no bootServer', survivor && !survivor.bootServer);
  await lag('it leaves the list of servers', async () => (await cloud.servers.list(id)).length === 0);
  await lag('its NIC leaves the LAN', async () => (await cloud.lans.get(id, lan.id)).nics.length === 0);
  await lag('it leaves ipConsumers', async () => (await cloud.ipBlocks.get(block.id)).consumers.length === 0);

  await wait(await cloud.lans.delete(id, lan.id));
  const privateLan = await makeLan(false);
  note("a deleted LAN's id is used again", privateLan.id === lan.id ? 'yes' : 'no');
  judge(
    'a later LAN has a later creation date',
    Date.parse(privateLan.createdDate) > Date.parse(lan.createdDate),
  );

  const gatewayBlock = await reserve(gatewayBlockName(longName, mark));
  judge("a gateway's IP block keeps its name", gatewayBlock.name === gatewayBlockName(longName, mark));
  const [publicIp] = gatewayBlock.ips;
  const newGateway = await despite(
    ['forbidden'],
    cloud.natGateways.create(id, {
      name: markedName,
      publicIps: [publicIp],
      lans: [{ id: privateLan.id, gatewayIps: ['10.0.0.1'] }],
      rules: [
        {
          name: 'Outbound',
          type: 'SNAT',
          protocol: 'ALL',
          publicIp,
          sourceSubnet: privateLan.ipv4CidrBlock ?? '10.0.0.0/24',
        },
      ],
      flowLogs: [],
    }),
  );
  if (!newGateway) return note('NAT gateways', 'not tried: the account may not make one');
  await wait(newGateway.requestId);
  const gateway = () => cloud.natGateways.get(id, newGateway.resource.id);
  judge("a gateway's name keeps its mark", (await gateway()).name === markedName);
  await wait(await cloud.natGateways.update(id, newGateway.resource.id, { name: longName }));
  const { name: finalName, lans, publicIps, ruleCount } = await gateway();
  judge(
    'a renamed gateway keeps its address, LAN and rule',
    finalName === longName && publicIps[0] === publicIp && lans[0]?.id === privateLan.id && ruleCount === 1,
  );
  await wait(await cloud.natGateways.update(id, newGateway.resource.id, { lans: [] }));
  judge("a gateway's last LAN can be taken off it", (await gateway()).lans.length === 0);
  note(
    'ipConsumers shows a gateway',
    (await cloud.ipBlocks.get(gatewayBlock.id)).consumers.length > 0 ? 'yes' : 'no',
  );
}

/** Goes by the random id in the names, so it also finds what a lost reply made. Lists are unfiltered: filters are on trial. */
async function cleanUp({ cloud, clock }: Trial, { mark, name, made }: Footprint): Promise<void> {
  let problem: unknown = 'they are still listed';
  for (let round = 0; round < cleanUpRounds; round++) {
    await clock.sleep(settleMs);
    try {
      const datacenters = (await cloud.datacenters.list()).filter(
        (found) => found.name === name || made.has(found.id),
      );
      const blocks = (await cloud.ipBlocks.list()).filter(
        (found) => readMark(found.name)?.owner === mark.owner || made.has(found.id),
      );
      const pending = await despite(
        ['forbidden'],
        cloud.requests.list({ headers: mark.owner, createdAfter: clock.now() - 3_600_000 }),
      );
      for (const { id } of pending?.filter(isPending) ?? [])
        await despite(['request-failed'], cloud.requests.wait(id));
      if (datacenters.length + blocks.length === 0 && !pending?.some(isPending)) return;
      for (const { id } of datacenters) await cloud.requests.wait(await cloud.datacenters.delete(id));
      for (const { id } of blocks) await cloud.requests.wait(await cloud.ipBlocks.delete(id));
    } catch (error) {
      if (hasKind(error, 'unauthorized')) throw error;
      problem = error;
    }
  }
  throw problem;
}

/** Resolves with whether every assumption held and nothing is left. */
export async function tryAssumptions(trial: Trial): Promise<boolean> {
  const mark = {
    owner: randomId(trial.random, 16),
    installation: randomId(trial.random, 8),
    pool: 'livetest'.repeat(2),
  };
  const name = `ionos-machine-live-test-${mark.owner}`;
  const footprint = { mark, name, made: new Set<string>() };
  let allHeld = true;
  const report = (result: Result) => {
    allHeld &&= result.verdict !== 'BROKEN';
    trial.report(result);
  };
  report({ assumption: 'the datacenter of this run', verdict: 'noted', detail: name });
  await examine({ ...trial, report }, footprint).catch((error) =>
    report({ assumption: 'the remaining steps could be tried', verdict: 'BROKEN', detail: messageOf(error) }),
  );
  const assumption = 'nothing is left';
  await cleanUp(trial, footprint).then(
    () => report({ assumption, verdict: 'holds' }),
    (error) =>
      report({
        assumption,
        verdict: 'BROKEN',
        detail: `delete datacenter ${name} and IP blocks with ${mark.owner} in their names, if any: ${messageOf(error)}`,
      }),
  );
  return allHeld;
}
