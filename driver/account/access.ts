/** Where the API is and what to log in with: from the options, the environment, or IONOS's shared config file. */
import { type Credential, normalizeEndpoint } from '../../cloud-client/index.ts';
import { CheckError } from '../options/problems.ts';
import type { Options } from '../options/table.ts';
import { readProfile } from './profile.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

export interface Access {
  endpoint: string;
  /** In order of preference: each later one is tried when the API refuses the one before. */
  credentials: Credential[];
  contractNumber?: string;
}

export type AccessOptions = Pick<Options, 'token' | 'username' | 'password' | 'endpoint' | 'contractNumber'>;

function credentialsOf(token = '', username = '', password = ''): Credential[] {
  return [
    ...(token.trim() ? [{ token: token.trim() }] : []),
    ...(username.trim() && password ? [{ username: username.trim(), password }] : []),
  ];
}

function missingCredential({ username, password }: AccessOptions): CheckError {
  if (username.trim()) return new CheckError([{ option: 'password', message: 'is needed with a username' }]);
  if (password) return new CheckError([{ option: 'username', message: 'is needed with a password' }]);
  const message =
    'no credential: set this flag, IONOSCLOUD_TOKEN or IONOS_TOKEN, give a username and password, or set currentProfile in ~/.ionos/config';
  return new CheckError([{ option: 'token', message }]);
}

export async function resolveAccess(options: AccessOptions, env: Environment): Promise<Access> {
  // People give the name as a flag and keep the password out of the command line.
  const halfGiven = Boolean(options.username.trim()) !== Boolean(options.password);
  const { username, password } = halfGiven
    ? {
        username: options.username.trim() || env.IONOSCLOUD_USERNAME || env.IONOS_USERNAME,
        password: options.password || env.IONOSCLOUD_PASSWORD || env.IONOS_PASSWORD,
      }
    : options;
  const found = [
    ...credentialsOf(options.token, username, password),
    ...credentialsOf(env.IONOSCLOUD_TOKEN, env.IONOSCLOUD_USERNAME, env.IONOSCLOUD_PASSWORD),
    ...credentialsOf(env.IONOS_TOKEN, env.IONOS_USERNAME, env.IONOS_PASSWORD),
  ];
  // The file may hold another account than the one that the user began to name.
  const profile = found.length === 0 && !halfGiven ? await readProfile(env) : undefined;
  found.push(...credentialsOf(profile?.token, profile?.username, profile?.password));
  if (found.length === 0) throw missingCredential(options);

  const contractNumber = options.contractNumber.trim() || env.IONOS_CONTRACT_NUMBER?.trim() || undefined;
  if (contractNumber && !/^\d+$/.test(contractNumber)) {
    throw new CheckError([{ option: 'contractNumber', message: 'must be digits only' }]);
  }
  const credentials = [
    ...new Map(found.map((credential) => [JSON.stringify(credential), credential])).values(),
  ];
  try {
    const endpoint = normalizeEndpoint(
      options.endpoint.trim() || env.IONOS_API_URL?.trim() || profile?.endpoint || '',
    );
    return { endpoint, credentials, contractNumber };
  } catch (error) {
    throw new CheckError([{ option: 'endpoint', message: (error as Error).message }]);
  }
}
