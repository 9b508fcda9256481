import { describe, expect, test } from 'vitest';
import { probeApi } from '../../../driver/doctor/api/index.ts';
import { Report } from '../../../driver/doctor/index.ts';
import { createWorld, endpoint, publicKey } from '../../helpers/world.ts';
import { checksWith, resultOf, rewriting, runId } from './support.ts';

async function probe({ unknowns = {}, intercept = undefined, second = { administrator: true } } = {}) {
  const world = createWorld({ unknowns, latencyMs: 0, delays: { default: 2000 } });
  const { connect, clock } = world.process({ intercept });
  const cloudOf = (token) => connect({ endpoint, credentials: [{ token }] });
  const mark = { owner: `${runId}a`, installation: 'i'.repeat(8) };
  const report = new Report();
  const cloud = cloudOf(world.cloud.token).with({ tag: mark.owner });
  const { signal } = new AbortController();
  const base = { report, cloud, clock, signal, runId, mark, location: 'de/txl', longName: 'x'.repeat(63) };
  const secondUser = cloudOf(world.cloud.accounts.addUser(second).token);
  await world.run(probeApi({ ...base, madeIds: new Set() }, { publicKey, secondUser }));
  return report;
}

/** Answers matching writes with success, and does not perform them. */
const ignoring = (pattern: RegExp) => (request, deliver) =>
  pattern.test(`${request.method} ${request.url}`)
    ? Promise.resolve({ status: 200, headers: {}, body: request.body ?? '' })
    : deliver(request);

/** Keeps answering matching reads as it did before the server was deleted. */
function staleAfterDelete(pattern: RegExp) {
  const earlier = new Map();
  let deleted = false;
  return async (request, deliver) => {
    deleted ||= request.method === 'DELETE' && request.url.includes('/servers/');
    if (request.method !== 'GET' || !pattern.test(request.url)) return deliver(request);
    if (!deleted || !earlier.has(request.url)) earlier.set(request.url, await deliver(request));
    return earlier.get(request.url);
  };
}

/** Other APIs than the driver assumes, each with all the probes that must fail on it. */
const brokenApis: [string, object, string[]][] = [
  [
    'lists lag by 12 s',
    { unknowns: { listLagMs: 12_000 } },
    [
      'datacenter is listed',
      'IP block is listed',
      'LAN is listed',
      'server is listed',
      'server leaves the list',
    ],
  ],
  ['the log lags by 12 s', { unknowns: { requestStatusLagMs: 12_000 } }, ['a new request is in the log']],
  [
    'names lose their marks',
    { intercept: rewriting([/ im1-[\w-]+/g, '']) },
    [
      'description keeps',
      "IP block's name",
      "LAN's name",
      "NIC's names",
      "gateway's IP block",
      "gateway's name",
      'kept whole',
    ],
  ],
  [
    'the log has no User-Agent and no targets',
    { intercept: rewriting([/"user-agent":"[^"]+"/g, '"user-agent":"proxy"'], [/"targets":/g, '"other":']) },
    [
      'shows the User-Agent',
      'filtered by User-Agent',
      "datacenter's request",
      "server's request",
      "gateway's request",
    ],
  ],
  [
    'fields are missing or never change',
    {
      intercept: rewriting(
        [/"bootServer":"[^"]+"/g, '"bootServer":null'],
        [/"state":"BUSY"/g, '"state":"AVAILABLE"'],
        [/"ipConsumers":\[[^\]]*\]/g, '"ipConsumers":[]'],
        [/"version":\d+/g, '"version":1'],
        [/"createdBy":"[^"]+"/g, '"createdBy":""'],
        [/"createdDate":"[^"]+"/g, '"createdDate":"2026-01-05T10:00:00Z"'],
        [/"public":true/g, '"public":false'],
        [/"lans":\{/g, '"other":{'],
        [/"lans":\[\]/g, '"lans":[{"id":9}]'],
        [/"publicIps":\[[^\]]*\]/g, '"publicIps":[]'],
        [/\/servers\/[\w-]+\/nics\//g, '/nics/'],
      ),
    },
    [
      'renamed LAN',
      'is BUSY',
      'maker and date',
      'at depth 1',
      'at depth 2',
      'NICs lead to',
      'ipConsumers names',
      'bootServer is its server',
      'later creation date',
      'version grows',
      'renamed gateway',
      'last LAN',
    ],
  ],
  [
    'labels are not stored',
    { intercept: ignoring(/^(POST|PUT) .*\/labels/) },
    ['listed at once', 'replaced', 'list of labels'],
  ],
  ['labels cannot be removed', { intercept: ignoring(/^DELETE .*\/labels/) }, ['removed label']],
  [
    'a deleted server lingers',
    { intercept: staleAfterDelete(/\/(servers|volumes|lans|ipblocks)\/[\w-]+\?/) },
    ['404 at once', 'volume survives', 'NIC leaves the LAN', 'leaves ipConsumers', 'later creation date'],
  ],
  [
    'a user may list users and yet sees little',
    {
      second: { administrator: false },
      intercept: (request, deliver) =>
        request.url.includes('/um/users')
          ? Promise.resolve({ status: 200, headers: {}, body: '{"items":[]}' })
          : deliver(request),
    },
    ['may list users'],
  ],
];

describe('the probes of the API', () => {
  test('pass on the sandbox, and each has an API below on which it fails', async () => {
    const report = await probe();
    expect([...checksWith('failed', report), ...checksWith('untested', report)]).toEqual([]);
    const canFail = brokenApis.flatMap(([, , parts]) => parts);
    expect(checksWith('ok', report).filter((check) => !canFail.some((part) => check.includes(part)))).toEqual(
      [],
    );
    expect(resultOf(report, 'version grows').detail).toContain('server made +1, server deleted +1');
    expect(resultOf(report, "targets of a server's").detail).toBe('server, volume, nic');
  });

  test.each(brokenApis)('fail when %s', async (_, settings, parts) => {
    const failed = checksWith('failed', await probe(settings));
    expect(failed).toEqual(parts.map((part) => expect.stringContaining(part)));
  });

  test.each([
    [{}, ['yes', 'yes', 'yes', 'yes', 'HTTP 404', 'no']],
    [
      {
        requestBodies: 'absent',
        labelWhileBusy: 'refused',
        lanIdReuse: false,
        requestTargets: 'no-datacenter-id',
        invisibleStatus: 403,
        requestsVisibleTo: 'contract',
      },
      ['no', 'no', 'no', 'no', 'HTTP 403', 'yes'],
    ],
  ])('note which reading of the API is true: %j', async (unknowns, answers) => {
    const report = await probe({ unknowns, second: { administrator: false } });
    const questions = [
      'filtered by body',
      'labels during a build',
      'id is used again',
      'in its href',
      'by its id',
      "user's request in the log",
    ];
    expect(questions.map((part) => resultOf(report, part).detail)).toEqual(answers);
    expect(checksWith('failed', report)).toEqual([]);
  });

  test('claim nothing of a log that cannot be listed, or of a user of another contract', async () => {
    const report = await probe({
      unknowns: { requestList: 'times-out' },
      second: { contracts: [42] } as never,
    });
    expect(checksWith('failed', report)).toEqual([]);
    expect(checksWith('untested', report)).toEqual([
      'the request log',
      'what another user sees',
      expect.stringContaining("server's request"),
      expect.stringContaining("gateway's request"),
    ]);
  });
});
