import { describe, expect, test } from 'vitest';
import { checkAccount, Report } from '../../../driver/doctor/index.ts';
import { defaultContract } from '../../../sandbox/index.ts';
import { tempFile } from '../../helpers/features.ts';
import { createWorld, endpoint } from '../../helpers/world.ts';
import { checksWith, remoteEndpoint, resultOf } from './support.ts';

async function examine(world, given = undefined) {
  const { env = {}, reply, ...options } = given ?? {};
  const report = new Report();
  const methods = [];
  const intercept = async (request, deliver) => {
    methods.push(request.method);
    return reply?.(request) ?? deliver(request);
  };
  const access = { token: world.cloud.token, endpoint: remoteEndpoint, ...options };
  const account = await world.run(checkAccount(report, access, world.process({ env, intercept })));
  return { report, account, methods };
}

const apiError = (status, message) => ({
  status,
  headers: {},
  body: JSON.stringify({ httpStatus: status, messages: [{ message }] }),
});

describe('the read-only checks', () => {
  test('name the credential, its fallbacks, its expiry and the proxy, and no secret', async () => {
    const world = createWorld();
    const token = world.cloud.accounts.issueToken(undefined, { ttlSeconds: 30 * 86_400 });
    const env = {
      IONOS_TOKEN_FILE: tempFile(token),
      IONOS_TOKEN: 'spare-token',
      HTTPS_PROXY: 'ada:hunter2@proxy.invalid:3128',
    };
    const { report, account, methods } = await examine(world, { token: '', env });
    expect(account).toBeDefined();
    expect(new Set(methods)).toEqual(new Set(['GET']));
    expect(checksWith('ok', report)).toHaveLength(report.results.length);
    expect(['credential', 'expiry', 'proxy'].map((check) => resultOf(report, check).detail)).toEqual([
      'a token, from IONOS_TOKEN_FILE; existing machines fall back on IONOS_TOKEN',
      '2026-02-04T10:00:00.000Z, in 30 days',
      'http://proxy.invalid:3128, with a login',
    ]);
  });

  test('blank the account in what the API says', async () => {
    const world = createWorld();
    const token = world.cloud.accounts.issueToken();
    const reply = () => apiError(403, `ada@example.com of ${defaultContract} sent ${token}`);
    const { report } = await examine(world, { token, reply });
    expect(resultOf(report, 'login').detail).toContain('[redacted] of [redacted] sent [redacted]');
  });

  const tokenFor = (ttlSeconds) => (world) => ({
    token: world.cloud.accounts.issueToken(undefined, { ttlSeconds }),
  });
  const privileged = (privileges) => (world) => {
    const token = `h.${Buffer.from(JSON.stringify({ identity: { privileges } })).toString('base64url')}.s`;
    world.cloud.accounts.addUser({ administrator: false, token });
    return { token };
  };
  const refusing = (path) => () => ({
    reply: ({ url }) => (url.includes(path) ? apiError(403, 'denied') : undefined),
  });

  test.each([
    ['failed', 'settings', 'no credential', () => ({ token: '' })],
    ['failed', 'settings', 'is not a URL', () => ({ endpoint: 'not a url' })],
    ['failed', 'credential', 'Correct --token', () => ({ token: '"quoted"' })],
    ['failed', 'login', 'not revoked', () => ({ token: 'revoked' })],
    ['failed', 'login', 'two-factor', () => ({ token: '', username: 'ada', password: 'wrong' })],
    [
      'failed',
      'login',
      '--contract-number',
      (world) => ({ token: world.cloud.accounts.addUser({ contracts: [1, 2] }).token }),
    ],
    [
      'failed',
      'login',
      'HTTPS_PROXY',
      () => ({ reply: () => ({ status: 403, headers: {}, body: '<html>' }) }),
    ],
    ['failed', 'proxy', 'Correct the variable', () => ({ env: { HTTPS_PROXY: 'socks5://proxy.invalid' } })],
    ['failed', 'expiry', 'expired at', tokenFor(-60)],
    ['warning', 'expiry', 'in 2 days', tokenFor(2 * 86_400)],
    ['warning', 'endpoint', 'unencrypted', () => ({ endpoint: 'http://api.invalid' })],
    ['warning', 'privileges', 'lacks IP_BLOCK_RESERVE', privileged(['DATA_CENTER_CREATE'])],
    [
      'warning',
      'privileges',
      'lacks CREATE_INTERNET_ACCESS',
      privileged(['DATA_CENTER_CREATE', 'IP_BLOCK_RESERVE']),
    ],
    ['untested', 'privileges', 'does not list', privileged(undefined)],
    ['warning', 'list of IP blocks', 'administrator', refusing('/ipblocks')],
    ['warning', 'request log', 'works without', refusing('/requests')],
    ['untested', 'quota', 'may not read', refusing('/contracts')],
  ])('say %s of %s: %s', async (verdict, check, words, arrange) => {
    const world = createWorld();
    const result = resultOf((await examine(world, arrange(world))).report, check);
    expect(result.verdict).toBe(verdict);
    expect(`${result.detail} ${result.advice}`).toContain(words);
  });

  test('warn of each quota that has no room for a default machine', async () => {
    const { report } = await examine(
      createWorld({ quotas: { coresPerContract: 1, hddLimitPerContract: 10_240 } }),
    );
    expect(checksWith('warning', report)).toEqual(['quota of cores', 'quota of HDD']);
    expect(resultOf(report, 'HDD').detail).toBe('10 GB of 10 GB left, and a default machine needs 50 GB');
  });

  test('make no call to a loopback endpoint through a proxy elsewhere', async () => {
    const { report, methods } = await examine(createWorld(), {
      endpoint,
      env: { HTTP_PROXY: 'proxy.invalid' },
    });
    expect([resultOf(report, 'proxy').advice, methods]).toEqual(['Add 127.0.0.1 to NO_PROXY', []]);
  });
});
