import { describe, expect, it } from 'vitest';
import { describeCostChange, describeStatus } from '../../../cli/pool/tables.ts';
import { changesSchema, poolSchema } from '../../../service/http/schemas.ts';
import { createSite, minute, template } from './harness.ts';

// By the sandbox's prices, such a node costs 36.80, of which 8.00 are its disk and address.
const machine = { cpuFamily: 'AMD_EPYC' };
const dryRun = true;

async function pricedPool(given = {}) {
  const site = createSite();
  await site.start({ costs: true });
  await site.do(site.pools.apply(template({ min: 2, machine, ...given })));
  return site;
}

const billingCalls = (site) => site.cloud.calls.filter(({ path }) => path.startsWith('/billing')).length;

describe("a pool's cost", () => {
  it('follows its size, its power and its template, and survives the HTTP schemas', async () => {
    const site = await pricedPool();
    const plan = async (request) => changesSchema.parse(await site.run(request)).cost;
    expect(describeStatus(poolSchema.parse(site.view()), 0)).toMatch(
      /^Cost: 73.60 XTS a month.*one more node: 36.80 XTS \(the sandbox's made-up prices\)$/m,
    );
    expect(describeCostChange(await plan(site.pools.setSize('web', 3, { dryRun })))).toEqual([
      'cost now: 73.60 XTS a month',
      'cost after this: 110.40 XTS a month; change: +36.80 XTS',
      "costs are without traffic and licences (the sandbox's made-up prices)",
    ]);
    expect((await plan(site.pools.setPower('web', 'off', { dryRun }))).after.monthly).toBe(16);
    expect((await plan(site.pools.remove('web', { dryRun }))).change.monthly).toBe(-73.6);
    const larger = template({ min: 2, machine: { ...machine, cores: 4 } });
    const outdating = await plan(site.pools.apply(larger));
    expect(outdating).toMatchObject({ change: { monthly: 0 }, afterRoll: { monthly: 116.8 } });
    expect(describeCostChange(outdating).slice(0, -1)).toEqual([
      'cost now: 73.60 XTS a month',
      'cost after pool roll: 116.80 XTS a month',
    ]);
    expect((await plan(site.pools.roll('web', { dryRun }))).change.monthly).toBe(43.2);
  });

  it('goes by the CPU family that IONOS chose, and gives a range for the next node', async () => {
    const site = await pricedPool({ machine: { location: 'de/txl' } });
    await site.wait(5 * minute);
    expect(site.view().cost).toMatchObject({
      nodes: { monthly: 88 },
      newNode: { atLeast: 36.8, atMost: 51.2 },
    });
  });

  it.each([
    ['CUBE', { template: 'Basic Cube XS' }, { template: 'Basic Cube XL' }],
    ['VCPU', { cores: 2 }, { cores: 8 }],
  ])('of another size of %s server is unknown, and not the same', async (serverType, small, large) => {
    const site = await pricedPool({ machine: { serverType, ...small } });
    await site.run(site.pools.apply(template({ min: 2, machine: { serverType, ...large } })));
    const { cost } = await site.run(site.pools.roll('web', { dryRun }));
    expect(cost.change.monthly).toBeUndefined();
    expect(describeCostChange(cost).join('\n')).toMatch(
      /change: unknown\n.*no meter is known for \w+ servers; .*made-up/,
    );
  });

  it('of an empty pool says why its next node has no price', async () => {
    const site = await pricedPool({ min: 0, machine: { serverType: 'CUBE' } });
    expect(describeStatus(site.view(), 0)).toContain(
      "one more node: at least 3.00 XTS (no meter is known for CUBE servers; the sandbox's made-up prices)",
    );
  });

  it("does not take the default location's CPU families for a datacenter that may be elsewhere", async () => {
    const site = await pricedPool({ min: 0, machine: {} });
    expect(site.view().cost.newNode.unknown).toContain('no meter is known for INTEL_SIERRAFOREST cores');
  });

  it('repeats no cause that another line of the status gives', async () => {
    const view = (await pricedPool()).view();
    const [node, ...others] = view.nodes;
    const status = describeStatus(
      {
        ...view,
        cloud: { error: 'no credential' },
        cost: { nodes: { unknown: ['cannot read the price list: no credential'] } },
        nodes: [{ ...node, state: 'failed', error: { kind: 'failed', message: 'no capacity' } }, ...others],
        rollout: { paused: `${node.name} failed: no capacity` },
      },
      0,
    );
    expect(status.match(/no credential|no capacity/g)).toEqual(['no credential', 'no capacity']);
    expect(status).toContain(`Cost: unknown\nPaused: ${node.name} failed; see its note`);
  });

  it('says that a shared gateway is not in it', async () => {
    const site = await pricedPool({ machine: { ...machine, privateLan: true, createNat: true } });
    expect(describeStatus(site.view(), 0)).toContain(
      '67.60 XTS a month, without traffic, the shared NAT gateway and',
    );
  });

  it('comes from a list that is read again only when asked for after hours, and kept if that fails', async () => {
    const site = createSite();
    await site.start({ costs: true, passive: true });
    await site.run(site.pools.apply(template({ machine })));
    expect(site.view()).toBe(site.view());
    await site.wait(7 * 60 * minute);
    expect(billingCalls(site)).toBe(1);
    let attempts = 0;
    site.wrongReply = ({ url }) =>
      url.includes('/billing') && ++attempts ? { status: 503, headers: {}, body: '' } : undefined;
    site.view();
    await site.wait(minute / 2);
    expect([site.view().cost.newNode.monthly, attempts]).toEqual([36.8, 1]);
  });

  it('adds no call to an idle hour, however often it is looked at', async () => {
    const idleCalls = async (costs) => {
      const site = createSite();
      await site.start({ costs });
      await site.do(site.pools.apply(template({ min: 1, machine })));
      const before = site.cloud.callCount;
      for (let minutes = 0; minutes < 60; minutes++) {
        site.pools.list();
        await site.wait(minute);
      }
      return site.cloud.callCount - before;
    };
    expect(await idleCalls(true)).toBe(await idleCalls(false));
  });

  it.each([
    [403, 4],
    [404, 12],
  ])('is asked for seldom where the answer is always %i', async (status, callsInDay) => {
    const site = createSite();
    let attempts = 0;
    site.wrongReply = ({ url }) =>
      url.includes('/billing') && ++attempts ? { status, headers: {}, body: '' } : undefined;
    await site.start({ costs: true, passive: true });
    for (let minutes = 0; minutes < 24 * 60; minutes += 2) {
      site.pools.unitPrices();
      await site.wait(2 * minute);
    }
    expect(attempts).toBe(callsInDay);
  });

  it('holds up no request, and no stop, while the Billing API is silent', async () => {
    const timeToApply = async (costs) => {
      const site = createSite();
      site.wrongReply = ({ url, signal }) =>
        url.includes('/billing') ? site.clock.sleep(60 * minute, signal) : undefined;
      await site.start({ costs });
      const startedAt = site.clock.now();
      await site.run(site.pools.apply(template({ min: 1, machine })));
      await site.run(site.pools.stop());
      return site.clock.now() - startedAt;
    };
    expect(await timeToApply(true)).toBeLessThan((await timeToApply(false)) + 100);
  });
});
