import { describe, expect, test } from 'vitest';
import { createStage, type Stage } from '../helpers/features.ts';
import { leftovers, wrongfulDeletions } from '../helpers/judge.ts';

const nat = { privateLan: true, createNat: true, nicDhcp: true };
const second = { ...nat, lanName: 'second' };

const create = async (stage: Stage, name, options, runtime?) =>
  (await stage.run(stage.create(name, options, runtime))).config;
const blocks = (stage: Stage) => stage.all('lan').map(({ ipv4CidrBlock }) => ipv4CidrBlock);
const firstHost = (block) => block.replace('.0/', '.1/');
const sources = (stage: Stage) => stage.all('natgateway-rule').map(({ sourceSubnet }) => sourceSubnet);
const addresses = (stage: Stage) => stage.all('natgateway')[0].lans.map(({ gatewayIps }) => gatewayIps);
const routedThrough = (stage: Stage) =>
  stage.all('volume').map(({ userData }) => /gateways='(.*)'/.exec(atob(userData))?.[1]);

function patchLans(stage: Stage, lans) {
  const [{ path, properties }] = stage.cloud.resources('natgateway');
  stage.person.call('PATCH', path, { name: properties.name, publicIps: properties.publicIps, lans });
  stage.cloud.settle();
}

describe("the gateway's address, which the guest routes through,", () => {
  test("lies in the LAN's block, and 10.0.0.1 stays for templates with a route of their own", async () => {
    const stage = createStage();
    await create(stage, 'a', nat);
    await create(stage, 'b', nat);
    const address = firstHost(blocks(stage)[0]);
    expect(addresses(stage)).toEqual([[address, '10.0.0.1']]);
    expect(routedThrough(stage)).toEqual(Array(2).fill(`${address.split('/')[0]} 10.0.0.1`));
    expect(stage.said.join()).not.toContain('Warning');
  });

  test.each([
    [{ nicIps: ['10.7.0.5'] }, ['10.7.0.1/24', '10.0.0.1'], '10.7.0.1 10.0.0.1'],
    [{ nicIps: ['10.7.0.1'] }, ['10.7.0.2/24', '10.0.0.1'], '10.7.0.2 10.0.0.1'],
    [{ nicIps: ['10.0.0.5'] }, ['10.0.0.1'], '10.0.0.1'],
    [{ natLansToGateways: '7=10.9.0.1/24' }, ['10.9.0.1/24'], '10.9.0.1'],
  ])('follows %j', async (options, onGateway, inGuest) => {
    const stage = createStage();
    await create(stage, 'a', { ...nat, ...options });
    expect([addresses(stage), routedThrough(stage)]).toEqual([[onGateway], [inGuest]]);
  });

  test('is added to a gateway that an earlier release made with 10.0.0.1 alone', async () => {
    const stage = createStage();
    await create(stage, 'a', nat);
    patchLans(stage, [{ id: 1, gatewayIps: ['10.0.0.1'] }]);
    await create(stage, 'b', nat);
    expect(addresses(stage)).toEqual([['10.0.0.1', firstHost(blocks(stage)[0])]]);
  });

  test("is taken as it is from someone else's gateway, which gets no rule", async () => {
    const stage = createStage();
    const datacenter = stage.datacenter();
    const lans = [{ id: Number(stage.lan(datacenter, 'theirs').id), gatewayIps: ['10.0.0.1'] }];
    stage.person.create(`${datacenter.path}/natgateways`, {
      name: 'out',
      publicIps: [stage.reserve()],
      lans,
    });
    await create(stage, 'a', { lanName: 'theirs', natName: 'out' });
    await create(stage, 'b', { lanName: 'new', privateLan: true, natName: 'out' });
    expect(addresses(stage)).toEqual([['10.0.0.1'], [firstHost(blocks(stage)[1])]]);
    expect(routedThrough(stage)[0]).toBe('10.0.0.1');
    expect(sources(stage)).toEqual([]);
    expect(stage.said.join()).toContain('Warning: no rule of NAT gateway out covers');
  });

  test('is absent from the user data of a machine without a gateway', async () => {
    const stage = createStage();
    await create(stage, 'a', { privateLan: true });
    expect(stage.userData()).not.toContain('bootcmd');
  });
});

describe("a second LAN on the driver's gateway", () => {
  test('has one rule, which goes with its last machine', async () => {
    const stage = createStage({ unknowns: { partialGatewayPatch: 'refused' } });
    const first = await create(stage, 'a', nat);
    const [b, c] = [await create(stage, 'b', second), await create(stage, 'c', second)];
    const both = blocks(stage);
    await stage.run(stage.remove(b));
    expect(sources(stage)).toEqual(both);
    await stage.run(stage.remove(c));
    expect([sources(stage), addresses(stage).length]).toEqual([both.slice(0, 1), 1]);
    await stage.run(stage.remove(first));
    expect([leftovers(stage.cloud), wrongfulDeletions(stage.cloud)]).toEqual([[], []]);

    const changes = stage.cloud.calls.filter((call) => call.method === 'PATCH' && /natg/.test(call.path));
    expect(changes.map(({ status }) => status)).toEqual([202, 202, 202]);
  });

  test('does not keep the gateway when its machine is the last, nor double its rule after a lost reply', async () => {
    const stage = createStage();
    const first = await create(stage, 'a', nat);
    const lossy = stage.process({
      async intercept(request, send) {
        const reply = await send(request);
        if (request.method !== 'POST' || !request.url.includes('/rules')) return reply;
        throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
      },
    });
    const last = await create(stage, 'b', second, lossy);
    expect(sources(stage)).toEqual(blocks(stage));
    for (const config of [first, last]) await stage.run(stage.remove(config));
    expect(leftovers(stage.cloud)).toEqual([]);
  });

  test('gets its rule once when the API respells the subnet', async () => {
    const stage = createStage();
    await create(stage, 'a', nat);
    const respelling = stage.process({
      intercept: (request, send) => send({ ...request, body: request.body?.replace('.5/24"', '.0/24"') }),
    });
    const natRules = ['out:SNAT:ALL::10.7.0.5/24:::'];
    await create(
      stage,
      'b',
      { ...second, nicIps: ['10.7.0.5'], skipDefaultNatRules: true, natRules },
      respelling,
    );
    expect(sources(stage).slice(1)).toEqual(['10.7.0.0/24']);
  });

  test('gets a warning when IONOS does not state its block, so that no route can be set', async () => {
    const stage = createStage();
    await create(stage, 'a', nat);
    const withoutBlocks = stage.process({
      async intercept(request, send) {
        const reply = await send(request);
        return { ...reply, body: reply.body.replaceAll('ipv4CidrBlock', 'unknownField') };
      },
    });
    await create(stage, 'b', second, withoutBlocks);
    expect(stage.said.join()).toContain('so the machine must set its own route');
  });

  test('gets the rules that its machine asks for, and no wider one', async () => {
    const stage = createStage();
    await create(stage, 'a', nat);
    await create(stage, 'b', { ...second, skipDefaultNatRules: true, natRules: ['web:SNAT:TCP::::443:443'] });
    expect(stage.all('natgateway-rule').slice(1)).toMatchObject([
      { protocol: 'TCP', sourceSubnet: blocks(stage)[1] },
    ]);
  });

  test('is refused before any write when the gateway has six', async () => {
    const stage = createStage();
    await create(stage, 'a', nat);
    const [datacenter] = stage.cloud.resources('datacenter');
    for (const name of 'bcdef') stage.lan(datacenter, name);
    patchLans(
      stage,
      [1, 2, 3, 4, 5, 6].map((id) => ({ id })),
    );
    expect(await stage.problems(second)).toEqual([expect.stringMatching(/^natName: .* has 6 LANs/)]);
    expect(await stage.problems(nat)).toEqual([]);
  });
});
