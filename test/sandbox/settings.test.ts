import { expect, test } from 'vitest';
import { unknownChoices } from '../../sandbox/index.ts';
import { setUp } from './setup.ts';

const label = ({ call, dc }, key) => call('POST', `${dc}/labels`, { properties: { key, value: 'v' } }).status;

function deletion({ cloud, call, progress }, path) {
  cloud.settle();
  const reply = call('DELETE', path);
  cloud.settle();
  return reply.status === 202 ? progress(reply).status : reply.status;
}

/** For each unknown: something to try, and what each of its values in turn must give. */
const PROBES = {
  serialisation: [
    ({ addServer, progress }) => progress([addServer(), addServer()][1]).status,
    'RUNNING',
    'QUEUED',
  ],
  newResourceVisible: [
    ({ addServer, call, clock }) => {
      const { path } = addServer();
      return [0, 1000, 2000].map((wait) => {
        clock.time += wait;
        return call('GET', path).status;
      });
    },
    [200, 200, 200],
    [404, 404, 200],
    [404, 200, 200],
  ],
  listLagMs: [
    ({ call, get, clock, dc }) => {
      call('POST', `${dc}/lans`, { properties: {} });
      call('DELETE', `${dc}/lans/1`);
      return [1000, 2000].map((wait) => {
        clock.time += wait;
        return get(`${dc}/lans`).items.map(({ id }) => id);
      });
    },
    [['2'], ['2']],
    [['1'], ['2']],
  ],
  requestStatusLagMs: [
    ({ addServer, call }) => call('GET', addServer().headers.location.split('/v6')[1]).status,
    200,
    404,
  ],
  requestRetentionMs: [
    ({ addServer, get, clock }) => {
      addServer();
      clock.time += 601_000;
      return get('/requests').items.length;
    },
    1,
    0,
  ],
  requestOrder: [
    ({ addServer, get }) => {
      const made = Array.from({ length: 8 }, () => addServer().headers.location.split('/').at(-2));
      const listed = get('/requests')
        .items.map(({ id }) => id)
        .join();
      return [made.toReversed(), made, made.toSorted()].findIndex((order) => order.join() === listed);
    },
    0,
    1,
    2,
  ],
  requestFilterOffsetMinutes: [
    ({ addServer, get }) => {
      addServer();
      const within = (hour) =>
        `filter.createdAfter=2027-01-15 ${hour}:00:00&filter.createdBefore=2027-01-15 ${hour}:00:01`;
      return ['02', '10', '12'].filter((hour) => get(`/requests?${within(hour)}`).items.length > 0);
    },
    ['10'],
    ['12'],
    ['02'],
  ],
  requestsVisibleTo: [
    ({ addServer, cloud }) => {
      addServer();
      return [true, false].map(
        (administrator) => cloud.as(cloud.accounts.addUser({ administrator })).get('/requests').items.length,
      );
    },
    [1, 0],
    [1, 1],
    [0, 0],
  ],
  requestBodies: [
    ({ addServer, get }) => {
      addServer();
      return ['web1', 'ssh-ed25519'].map((text) => get(`/requests?depth=1&filter.body=${text}`).items.length);
    },
    [1, 1],
    [1, 0],
    [0, 0],
  ],
  requestList: [({ call }) => call('GET', '/requests').status, 200, 504],
  requestTargets: [
    ({ addServer, progress, dcId }) =>
      progress(addServer()).targets[0]?.target.href.replace(dcId, 'DC').split('/').slice(-4, -1).join('/'),
    'datacenters/DC/servers',
    'datacenters//servers',
    undefined,
  ],
  undeclaredPaging: [({ call }) => call('GET', '/images?limit=1').status, 200, 400],
  nestedTargets: [({ addServer, progress }) => progress(addServer()).targets.length, 3, 1],
  failedCreateLeaves: [
    ({ addServer, cloud, kinds }) => {
      cloud.inject({ when: {}, kind: 'failed' });
      addServer();
      cloud.settle();
      return kinds().slice(2);
    },
    [],
    ['server'],
    ['volume'],
    ['server', 'volume', 'nic'],
  ],
  bootVolumeNull: [
    ({ addServer, cloud, get }) => {
      const { path } = addServer();
      cloud.settle();
      return get(path).properties.bootVolume?.type;
    },
    'volume',
    undefined,
  ],
  duplicateLabel: [(sandbox) => [label(sandbox, 'k'), label(sandbox, 'k')], [201, 422], [201, 201]],
  labelLimit: [
    (sandbox) => Array.from({ length: 17 }, (_, n) => label(sandbox, `k${n}`)).indexOf(422),
    -1,
    16,
  ],
  labelWhileBusy: [(sandbox) => sandbox.addServer() && label(sandbox, 'k'), 201, 422],
  lanIdReuse: [
    ({ owner, dc }) => {
      owner.delete(`${dc}/lans/1`);
      return owner.create(`${dc}/lans`, {}).id;
    },
    '1',
    '2',
  ],
  deleteLanInUse: [
    (sandbox) => sandbox.addServer() && deletion(sandbox, `${sandbox.dc}/lans/1`),
    422,
    'FAILED',
    'DONE',
  ],
  deleteIpBlockInUse: [
    (sandbox) => {
      const block = sandbox.owner.create('/ipblocks', { location: 'us/las', size: 1 });
      sandbox.addServer({ ips: block.properties.ips });
      return deletion(sandbox, block.path);
    },
    422,
    'FAILED',
    'DONE',
  ],
  deleteProtectedDatacenter: [
    (sandbox) => {
      sandbox.cloud.protectLan(sandbox.dcId, 1);
      return [deletion(sandbox, `${sandbox.dc}/lans/1`), deletion(sandbox, sandbox.dc)];
    },
    [403, 403],
    [403, 'FAILED'],
    [403, 'DONE'],
  ],
  deleteCubeDisk: [
    (sandbox) => sandbox.addCube() && deletion(sandbox, sandbox.cloud.resources('volume')[0].path),
    'DONE',
    422,
  ],
  retryAfter: [
    ({ cloud, call }) => {
      cloud.inject({ when: {}, kind: '429' });
      return call('GET', '/images').headers['retry-after'];
    },
    '1',
    undefined,
  ],
  partialGatewayPatch: [
    ({ call, cloud, dc }) => {
      const person = cloud.outsider();
      const { location } = call('GET', dc).json.properties;
      const publicIps = person.create('/ipblocks', { location, size: 1 }).properties.ips;
      const { path } = person.create(`${dc}/natgateways`, { name: 'nat', publicIps });
      return call('PATCH', path, { lans: [] }).status;
    },
    202,
    422,
  ],
  unknownLan: [
    ({ addServer, cloud, progress }) => {
      const server = addServer({ lan: 7 });
      cloud.settle();
      return [progress(server).status, ...cloud.resources('lan').map(({ id }) => id)];
    },
    ['DONE', '1', '7'],
    ['FAILED', '1'],
  ],
  invisibleStatus: [
    ({ cloud, call, dc }) => {
      const { token } = cloud.accounts.addUser({ administrator: false });
      return call('GET', dc, undefined, { Authorization: `Bearer ${token}` }).status;
    },
    404,
    403,
  ],
};

test.each(Object.entries(unknownChoices))('every value of %s has its own effect', (name, values) => {
  const [probe, ...expected] = PROBES[name];
  expect(values.map((value) => probe(setUp({ unknowns: { [name]: value } })))).toEqual(expected);
});
