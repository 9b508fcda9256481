/** Where the API is and what to log in with: from the options, the environment, or IONOS's shared config file. */
import { type Credential, normalizeEndpoint } from '../../cloud-client/index.ts';
import { messageOf } from '../../support/errors.ts';
import { CheckError, type Problem } from '../options/problems.ts';
import type { Options } from '../options/table.ts';
import type { Wording } from '../options/wording.ts';
import { readProfile } from './profile.ts';
import { tokenFileCredential } from './token-file.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Access {
  endpoint: string;
  /** In order of preference: each later one is tried when the API refuses the one before. */
  credentials: Credential[];
  contractNumber?: string;
}

export type AccessOptions = Pick<Options, 'token' | 'username' | 'password' | 'endpoint' | 'contractNumber'>;

/** Where each part of an `Access` came from, as the user would name it. */
export interface AccessSources {
  endpoint: string;
  /** One for each credential, in the same order. */
  credentials: string[];
}

interface Found {
  credential: Credential;
  source: string;
}

function credentialsIn(
  { token = '', username = '', password = '' }: Partial<AccessOptions>,
  tokenSource: string,
  passwordSource: string,
): Found[] {
  const found: Found[] = [];
  if (token.trim()) found.push({ credential: { token: token.trim() }, source: tokenSource });
  if (username.trim() && password)
    found.push({ credential: { username: username.trim(), password }, source: passwordSource });
  return found;
}

function credentialsInVariables(env: Environment, prefix: string): Found[] {
  const [token, username, password] = ['TOKEN', 'USERNAME', 'PASSWORD'].map((name) => env[prefix + name]);
  return credentialsIn({ token, username, password }, `${prefix}TOKEN`, `${prefix}USERNAME`);
}

/** An unusable file is an error only when it would be the first choice. */
function credentialsInTokenFile(env: Environment, isFirstChoice: boolean): Found[] {
  const path = env.IONOS_TOKEN_FILE?.trim();
  try {
    return path ? [{ credential: tokenFileCredential(path, env.HOME), source: 'IONOS_TOKEN_FILE' }] : [];
  } catch (error) {
    if (isFirstChoice) throw error;
    return [];
  }
}

function withoutRepeats(found: Found[]): Found[] {
  const keys = found.map(({ credential }) => JSON.stringify(credential));
  return found.filter(({ credential }, index) => keys.indexOf(JSON.stringify(credential)) === index);
}

function missingCredential({ username, password }: AccessOptions, wording: Wording): Problem {
  if (username.trim()) return { option: 'password', message: 'is needed with a username' };
  if (password) return { option: 'username', message: 'is needed with a password' };
  const flag = wording === 'flags' ? 'this flag, ' : '';
  const message = `no credential: set ${flag}IONOSCLOUD_TOKEN or IONOS_TOKEN, name a file in IONOS_TOKEN_FILE, give a username and password, run ionosctl login, or set currentProfile in ~/.ionos/config`;
  return { option: 'token', message };
}

export async function resolveAccessWithSources(
  options: AccessOptions,
  env: Environment,
  wording: Wording = 'flags',
): Promise<{ access: Access; sources: AccessSources }> {
  // People give the name as a flag and keep the password out of the command line.
  const halfGiven = Boolean(options.username.trim()) !== Boolean(options.password);
  const { username, password } = halfGiven
    ? {
        username: options.username.trim() || env.IONOSCLOUD_USERNAME || env.IONOS_USERNAME,
        password: options.password || env.IONOSCLOUD_PASSWORD || env.IONOS_PASSWORD,
      }
    : options;
  // The command line and the hosts pass the IONOSCLOUD_ variables on as options.
  const tokenSource = options.token === env.IONOSCLOUD_TOKEN ? 'IONOSCLOUD_TOKEN' : '--token';
  const usernameSource = username === env.IONOSCLOUD_USERNAME ? 'IONOSCLOUD_USERNAME' : '--username';
  const endpointSource = options.endpoint === env.IONOSCLOUD_ENDPOINT ? 'IONOSCLOUD_ENDPOINT' : '--endpoint';
  const found = [
    ...credentialsIn({ token: options.token, username, password }, tokenSource, usernameSource),
    ...credentialsInVariables(env, 'IONOSCLOUD_'),
  ];
  found.push(...credentialsInTokenFile(env, found.length === 0), ...credentialsInVariables(env, 'IONOS_'));
  // With half a login given, the profile is not read: it may hold another account than the one that was meant.
  const profile = found.length === 0 && !halfGiven ? await readProfile(env) : undefined;
  const inProfile = 'the profile in the IONOS config file';
  found.push(...credentialsIn(profile ?? {}, inProfile, inProfile));
  if (found.length === 0) throw new CheckError([missingCredential(options, wording)], wording);

  const contractNumber = options.contractNumber.trim() || env.IONOS_CONTRACT_NUMBER?.trim() || undefined;
  if (contractNumber && !/^\d+$/.test(contractNumber)) {
    throw new CheckError([{ option: 'contractNumber', message: 'must be digits only' }], wording);
  }

  const { typed = '', source = 'the default' } =
    [
      { typed: options.endpoint, source: endpointSource },
      { typed: env.IONOS_API_URL, source: 'IONOS_API_URL' },
      { typed: profile?.endpoint, source: inProfile },
    ].find((candidate) => candidate.typed?.trim()) ?? {};
  let endpoint: string;
  try {
    endpoint = normalizeEndpoint(typed);
  } catch (error) {
    throw new CheckError([{ option: 'endpoint', message: messageOf(error) }], wording);
  }

  const distinct = withoutRepeats(found);
  return {
    access: { endpoint, credentials: distinct.map(({ credential }) => credential), contractNumber },
    sources: { endpoint: source, credentials: distinct.map((each) => each.source) },
  };
}

export async function resolveAccess(
  options: AccessOptions,
  env: Environment,
  wording?: Wording,
): Promise<Access> {
  return (await resolveAccessWithSources(options, env, wording)).access;
}
