import { expect, it } from 'vitest';
import { createCloud } from '../../../cloud-client/index.ts';

const datacenter = '11111111-1111-4111-8111-111111111111';
const request = '22222222-2222-4222-8222-222222222222';
const endpoint = 'http://127.0.0.1/cloudapi/v6';
const target = { ip: '127.0.0.5', port: 80, weight: 0, later: 1, healthCheck: { maintenance: true } };
const balancerWith = (forwardingrules) => ({
  id: 'b',
  properties: { name: 'ingress', targetLan: 2 },
  entities: { forwardingrules },
});

function clientAnswering(json) {
  const sent = [];
  const send = async (call) => {
    sent.push(call);
    const headers = {
      'content-type': 'application/json',
      location: `${endpoint}/requests/${request}/status`,
    };
    return { status: call.method === 'GET' ? 200 : 202, headers, body: JSON.stringify(json) };
  };
  let now = 0;
  const clock = {
    now: () => now,
    async sleep(ms) {
      now += ms;
    },
  };
  return {
    sent,
    client: createCloud({ endpoint, credentials: [{ token: 't' }], send, clock }).networkBalancers,
  };
}

it('writes a target back with the fields that it does not know, and sends an empty list as one', async () => {
  const { client, sent } = clientAnswering(
    balancerWith({ items: [{ id: 'r', properties: { targets: [target] } }] }),
  );
  const { targetLan, rules } = await client.get(datacenter, 'b');
  expect(targetLan).toBe('2');
  expect(await client.setTargets(datacenter, 'b', 'r', rules[0].targets)).toBe(request);
  await client.setTargets(datacenter, 'b', 'r', []);
  expect(sent.slice(1).map(({ method, body }) => [method, JSON.parse(body)])).toEqual([
    ['PATCH', { targets: [target] }],
    ['PATCH', { targets: [] }],
  ]);
});

it('does not take rules that were not expanded for none', async () => {
  await expect(
    clientAnswering(balancerWith({ id: 'b/forwardingrules' })).client.get(datacenter, 'b'),
  ).rejects.toThrow(/networkloadbalancers\/b/);
});
