import { expect, it } from 'vitest';
import { createWorld } from '../helpers/world.ts';

it("replaces a forwarding rule's targets whole, checks them, and deletes the rule with its balancer", () => {
  const { cloud } = createWorld();
  const user = cloud.as();
  const { path } = user.create('/datacenters', { location: 'de/fra' });
  for (const name of ['front', 'back']) user.create(`${path}/lans`, { name, public: false });
  const balancer = user.create(`${path}/networkloadbalancers`, { name: 'b', listenerLan: 1, targetLan: 2 });
  const rules = `${balancer.path}/forwardingrules`;
  const listener = {
    name: 'r',
    algorithm: 'RANDOM',
    protocol: 'TCP',
    listenerIp: '127.0.0.8',
    listenerPort: 80,
  };
  const target = { ip: '127.0.0.5', port: 80, weight: 1 };
  expect(() => user.create(rules, listener)).toThrow("'targets' is required");
  const rule = user.create(rules, { ...listener, targets: [target] });

  for (const wrong of [{ weight: 257 }, { weight: undefined }, { port: 0 }, { ip: 'web' }])
    expect(() => user.call('PATCH', rule.path, { targets: [{ ...target, ...wrong }] })).toThrow('422');
  user.call('PATCH', rule.path, { targets: [{ ...target, port: 81 }] });
  expect(user.get(rule.path).properties).toMatchObject({
    ...listener,
    targets: [{ port: 81, proxyProtocol: 'none', healthCheck: { checkInterval: 2000 } }],
  });
  user.delete(balancer.path);
  expect(cloud.resources('forwarding-rule')).toEqual([]);
});
