import { status } from '@grpc/grpc-js';
import { describe, expect, it } from 'vitest';
import { minute, template } from '../pools/harness.ts';
import { encode } from './client.ts';
import { refusal, serve } from './harness.ts';

// By the sandbox's prices an hour costs 0.015 for an EPYC core, the cheapest that we know, and 0.005 for a GB.
const machine = { cpuFamily: 'AMD_EPYC' };
const [start, hourLater] = [1_800_000_000, 1_800_003_600].map((seconds) => encode([1, seconds], [2, 5000]));

const copyOf = (pool) => encode([2, `template-node-for-${pool}-5577006791947779410`]);

function podWith(...containers) {
  const entries = (field, amounts) =>
    Object.entries(amounts).map(([name, text]) => [field, encode([1, name], [2, encode([1, text])])]);
  const container = (requests) =>
    encode([1, 'app'], [8, encode(...entries(1, { cpu: '64' }), ...entries(2, requests))]);
  const spec = encode(...containers.map((requests) => [2, container(requests)]), [4, 30]);
  return encode([1, encode([1, 'pod'])], [2, spec]);
}

async function priced(given, wrongReply?) {
  const { site, autoscaler, replica } = await serve(given);
  site.wrongReply = wrongReply;
  await site.restart({ costs: true });
  await site.run(site.pools.pricesLoaded());
  const ask = async (method, ...fields) => (await autoscaler.call(method, ...fields)).double(1);
  const node = (ref, minor = 35) =>
    ask('PricingNodePrice', [1, ref], [minor < 35 ? 2 : 4, start], [minor < 35 ? 3 : 5, hourLater]);
  const pod = (bytes, minor = 35) =>
    minor < 35
      ? ask('PricingPodPrice', [1, bytes], [2, start], [3, hourLater])
      : ask('PricingPodPrice', [4, bytes], [5, start], [6, hourLater]);
  return { site, replica, ask, node, pod };
}

describe('the price expander', () => {
  it('gets the cost of one more node, and of what a pod requests, in 1.34 and 1.35', async () => {
    const { site, node, pod } = await priced({ size: 1, machine });
    await site.do(
      site.pools.apply(
        template({ name: 'web-2', machine: { location: 'de/txl', datacenterName: 'berlin' } }),
      ),
    );
    const callsBefore = site.cloud.callCount;
    for (const minor of [34, 35]) {
      expect(await node(copyOf('web'), minor)).toBeCloseTo(36.8 / 720, 9);
      // Of the three CPU families there, Ice Lake costs most.
      expect(await node(copyOf('web-2'), minor)).toBeCloseTo(51.2 / 720, 9);
      expect(await node(encode([1, site.nodes()[0].providerId]), minor)).toBeCloseTo(36.8 / 720, 9);
      const containers = [{ cpu: '500m', memory: '512Mi', 'example.com/gpu': '1' }, { cpu: '2' }, {}];
      expect(await pod(podWith(...containers), minor)).toBeCloseTo(2.5 * 0.015 + 0.5 * 0.005, 9);
    }
    expect(await pod(podWith({ memory: '2e9' }, { memory: '1G' }))).toBeCloseTo((3e9 / 2 ** 30) * 0.005, 9);
    expect(await pod(podWith())).toBe(0);
    expect(site.cloud.callCount).toBe(callsBefore);
  });

  it('is told why a node has no price, and is given no guess', async () => {
    const { node } = await priced({ machine: { serverType: 'CUBE' } });
    await expect(node(copyOf('web'))).rejects.toMatchObject(
      refusal(status.FAILED_PRECONDITION, 'no meter is known for CUBE servers'),
    );
  });

  it('gets prices once a list that could not be read is back', async () => {
    const outage = ({ url }) =>
      url.includes('/billing') ? { status: 503, headers: {}, body: '' } : undefined;
    const { site, node, pod } = await priced({ machine }, outage);
    for (const call of [() => node(copyOf('web')), () => pod(podWith())])
      await expect(call()).rejects.toMatchObject(
        refusal(status.FAILED_PRECONDITION, 'cannot read the price'),
      );
    site.wrongReply = undefined;
    await site.wait(minute);
    site.view();
    await site.wait(1000);
    expect(await node(copyOf('web'))).toBeCloseTo(36.8 / 720, 9);
  });

  it('is refused a foreign Node, a period that is none, a huge pod, and a standby', async () => {
    const { ask, node, pod, replica } = await priced({ machine });
    for (const foreign of [copyOf('db'), encode([1, 'other://1'], [2, 'web'])])
      await expect(node(foreign)).rejects.toMatchObject(refusal(status.NOT_FOUND, 'belongs to no pool'));
    for (const period of [
      [],
      [[4, hourLater]],
      [
        [4, hourLater],
        [5, start],
      ],
    ])
      await expect(ask('PricingNodePrice', [1, copyOf('web')], ...period)).rejects.toMatchObject(
        refusal(status.INVALID_ARGUMENT, 'needs a start'),
      );
    await expect(pod(Buffer.alloc(4 * 2 ** 20))).rejects.toMatchObject(
      refusal(status.INVALID_ARGUMENT, '3 MiB'),
    );
    replica.leads = false;
    await expect(node(copyOf('web'))).rejects.toMatchObject({ code: status.UNAVAILABLE });
  });
});
