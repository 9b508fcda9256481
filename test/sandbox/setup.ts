import { type CloudOptions, SandboxCloud } from '../../sandbox/index.ts';

export const START = Date.parse('2027-01-15T10:00:00.500Z');
export const DISK = { name: 'boot', size: 10, imageAlias: 'ubuntu:latest', sshKeys: ['ssh-ed25519 AAAA'] };

export function serverBody(nic = {}, server = {}, disk = {}) {
  return {
    properties: { name: 'web1', cores: 1, ram: 1024, ...server },
    entities: {
      volumes: { items: [{ properties: { ...DISK, ...disk } }] },
      nics: { items: [{ properties: { lan: 1, ...nic } }] },
    },
  };
}

/** A cloud on virtual time, where every request takes a second, with a datacenter and its public LAN 1. */
export function setUp(options: CloudOptions = {}) {
  const clock = { time: START };
  const cloud = new SandboxCloud({ seed: 1, now: () => clock.time, delays: { default: 1000 }, ...options });
  const owner = cloud.as();
  const datacenter = owner.create('/datacenters', { name: 'dc', location: 'us/las' });
  owner.create(`${datacenter.path}/lans`, { public: true });
  cloud.settle();
  cloud.expireRequests();

  function call(method: string, path: string, body?: unknown, headers = {}) {
    const reply = cloud.handle({
      method,
      url: `/cloudapi/v6${path}`,
      headers: { Authorization: `Bearer ${cloud.token}`, 'User-Agent': 'tester', ...headers },
      body: JSON.stringify(body),
    });
    if (reply.dropped) return { status: 0, headers: {} };
    const json = reply.headers['content-type'] === 'application/json' ? JSON.parse(reply.body) : undefined;
    return { ...reply, json, path: json?.href?.split('/v6')[1], message: json?.messages?.[0].message };
  }
  const get = (path: string) => call('GET', path).json;
  const addServer = (...parts) => call('POST', `${datacenter.path}/servers`, serverBody(...parts));
  return {
    cloud,
    clock,
    owner,
    call,
    get,
    dc: datacenter.path,
    dcId: datacenter.id,
    progress: (reply) => get(reply.headers.location.split('/v6')[1]).metadata,
    addServer,
    addCube() {
      const templateUuid = get('/templates?filter.name=cube xs').items[0].id;
      return addServer(
        {},
        { type: 'CUBE', templateUuid, cores: undefined, ram: undefined },
        { type: 'DAS', size: undefined },
      );
    },
    kinds: () => cloud.resources().map(({ kind }) => kind),
  };
}
