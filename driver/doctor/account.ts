/** The checks that only read: endpoint, proxy, credential, rights and quota. */
import { type Cloud, type Credential, hasKind, proxyFor } from '../../cloud-client/index.ts';
import { withDeadline } from '../../support/deadline.ts';
import { isLoopback } from '../../support/loopback.ts';
import { plural } from '../../support/text.ts';
import { type Access, type AccessOptions, resolveAccessWithSources } from '../account/access.ts';
import { claimsOf, identify, identityOf } from '../account/identity.ts';
import type { LedgerData } from '../ledger/format.ts';
import { defaultOptions } from '../options/table.ts';
import { unlessForbidden } from '../run/cloud-errors.ts';
import type { Runtime } from '../runtime.ts';
import { checkQuota } from './quota.ts';
import type { Report } from './report.ts';
import { checkRights } from './rights.ts';

/** A credential that the API accepted. */
export interface Account {
  /** With the first credential alone, which is the one that a new machine would use. */
  access: Access;
  cloud: Cloud;
  identity: LedgerData['account'];
  /** The endpoint is on this computer, so it is probably the sandbox. Nothing but loopback is then dialled. */
  onLoopback: boolean;
}

const dayMs = 86_400_000;
const expiryNoticeMs = 7 * dayMs;
const timeLimitMs = 3 * 60_000;
const newToken = 'Make a new token in the Token Manager of the IONOS console';

function checkEndpoint(report: Report, url: URL, source: string): void {
  const detail = `${url.href}, from ${source}`;
  if (isLoopback(url.hostname))
    report.note('endpoint', `${detail}. It is on loopback: a sandbox's results say nothing about IONOS`);
  else if (url.protocol === 'http:')
    report.add('warning', 'endpoint', `${detail}, gets the credential unencrypted`, 'Use an https address');
  else report.add('ok', 'endpoint', detail);
}

/** False when the API is not to be called. */
function checkProxy(report: Report, url: URL, env: Runtime['env']): boolean {
  let proxy: ReturnType<typeof proxyFor>;
  try {
    proxy = proxyFor(url, env);
  } catch (error) {
    report.fail('proxy', error, 'Correct the variable, or unset it');
    return false;
  }
  report.hide(proxy?.auth?.password);
  const detail = proxy
    ? `${proxy.protocol}//${proxy.host}:${proxy.port}${proxy.auth ? ', with a login' : ''}`
    : 'none is used for this endpoint';
  if (proxy && isLoopback(url.hostname) && !isLoopback(proxy.host)) {
    const problem = `${detail} would get the calls that are meant for this computer`;
    report.fail('proxy', problem, `Add ${url.hostname} to NO_PROXY`);
    return false;
  }
  report.add('ok', 'proxy', detail);
  return true;
}

function checkCredential(report: Report, credential: Credential, [used, ...unused]: string[]): void {
  const kind = 'token' in credential ? 'a token' : 'a username and password';
  const fallbacks = unused.length > 0 ? `; existing machines fall back on ${unused.join(', then ')}` : '';
  report.add('ok', 'credential', `${kind}, from ${used}${fallbacks}`);
}

function checkExpiry(report: Report, credential: Credential, now: number): void {
  const { exp } = claimsOf(credential);
  const expiry = new Date((exp ?? Number.NaN) * 1000);
  if (Number.isNaN(expiry.getTime())) {
    report.note('expiry', 'token' in credential ? 'the token does not state it' : 'a password has none');
    return;
  }
  const leftMs = expiry.getTime() - now;
  const left = leftMs < dayMs ? 'less than a day' : plural(Math.floor(leftMs / dayMs), 'day');
  const detail = `${expiry.toISOString()}, in ${left}`;
  if (leftMs <= 0) report.fail('expiry', `the token expired at ${expiry.toISOString()}`, newToken);
  else if (leftMs > expiryNoticeMs) report.add('ok', 'expiry', detail);
  else report.add('warning', 'expiry', detail, `${newToken}. IONOS_TOKEN_FILE rotates it with no restart`);
}

function adviceFor(error: unknown, credential: Credential): string {
  if (hasKind(error, 'unauthorized')) {
    return 'token' in credential
      ? `Check that the token was copied whole and was not revoked. ${newToken}`
      : 'Check the username and password. An account with two-factor authentication needs a token';
  }
  if (
    (hasKind(error, 'refused', 'forbidden') || (hasKind(error, 'unavailable') && error.status === 404)) &&
    error.apiMessage
  )
    return 'Check --contract-number, which a user with several contracts must give';
  if (hasKind(error, 'throttled'))
    return "Other clients are using up the contract's rate limit; try again later";
  return 'Check the endpoint, the network, and HTTPS_PROXY and NO_PROXY';
}

async function askApi(
  report: Report,
  cloud: Cloud,
  now: number,
): Promise<Omit<Account['identity'], 'endpoint'>> {
  // A 403 for the contract may only mean a user with few rights, but every user may list datacenters.
  const datacenters = await cloud.datacenters.list();
  const identity = await identify(cloud);
  report.hide(identity.contract);
  report.add('ok', 'login', `accepted; the credential sees ${plural(datacenters.length, 'datacenter')}`);
  await checkRights(report, cloud, now);
  checkQuota(report, (await unlessForbidden(cloud.contracts.list()))?.[0]?.limits);
  return identity;
}

/** Undefined when the API cannot be used; the report then says why. */
export async function checkAccount(
  report: Report,
  options: Partial<AccessOptions>,
  { env, clock, connect }: Runtime,
  signal?: AbortSignal,
): Promise<Account | undefined> {
  const found = await resolveAccessWithSources({ ...defaultOptions, ...options }, env).catch(
    (error: unknown) => report.fail('settings', error),
  );
  const [credential] = found?.access.credentials ?? [];
  if (!found || !credential) return undefined;
  const access = { ...found.access, credentials: [credential] };
  const { user, contract } = identityOf(credential);
  report.hide(...Object.values(credential), user, contract, access.contractNumber);

  const url = new URL(access.endpoint);
  checkEndpoint(report, url, found.sources.endpoint);
  const mayCall = checkProxy(report, url, env);
  let cloud: Cloud;
  try {
    cloud = connect(access);
  } catch (error) {
    report.fail('credential', error, `Correct ${found.sources.credentials[0]}`);
    return undefined;
  }
  checkCredential(report, credential, found.sources.credentials);
  checkExpiry(report, credential, clock.now());
  if (!mayCall) return undefined;

  try {
    const identity = await withDeadline({ clock, ms: timeLimitMs, what: 'asking the API', signal }, (limit) =>
      askApi(report, cloud.with({ signal: limit }), clock.now()),
    );
    const { endpoint } = access;
    return { access, cloud, identity: { endpoint, ...identity }, onLoopback: isLoopback(url.hostname) };
  } catch (error) {
    signal?.throwIfAborted();
    report.fail('login', error, adviceFor(error, credential));
    return undefined;
  }
}
