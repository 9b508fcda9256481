import { isMapping, type Mapping } from './cloud-config.ts';

export interface Login {
  user: string;
  publicKeys: string[];
}

/** An entry of a `users` list. */
export interface Account {
  index: number;
  /** cloud-init reads either spelling, and drops one list when an account has both. */
  keysField: 'ssh_authorized_keys' | 'ssh-authorized-keys';
  keys: unknown;
}

export function findAccount(users: unknown, name: string): Account | undefined {
  if (!Array.isArray(users)) return undefined;
  const index = users.findIndex((entry) => isMapping(entry) && entry.name === name);
  if (index === -1) return undefined;
  const keysField = 'ssh-authorized-keys' in users[index] ? 'ssh-authorized-keys' : 'ssh_authorized_keys';
  return { index, keysField, keys: users[index][keysField] };
}

export function publicKeysOf(login: Login): string[] {
  return login.publicKeys.map((key) => key.trim());
}

/** Our entry for the `users` list. An account that the user describes too gets only what provisioning needs. */
export function loginEntry(login: Login, existing: Account | undefined): Mapping {
  const entry = { name: login.user, [existing?.keysField ?? 'ssh_authorized_keys']: publicKeysOf(login) };
  // Listing an account locks its password by default, and root's is the image password.
  if (login.user === 'root') return existing ? entry : { ...entry, lock_passwd: false };
  const sudoer = { ...entry, sudo: 'ALL=(ALL) NOPASSWD:ALL' };
  // useradd fails when a group of the user's name exists, as `admin` and `docker` often do.
  return existing ? sudoer : { ...sudoer, no_user_group: true };
}
