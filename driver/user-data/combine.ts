import { nameOf, type Wording } from '../options/wording.ts';
import type { Mapping } from './cloud-config.ts';
import { UserDataError } from './error.ts';
import { findAccount, type Login, publicKeysOf } from './login.ts';
import { formatPart } from './mime.ts';
import type { Theirs } from './theirs.ts';

/** cloud-init's merge rule for our part: append to the user's lists, and never replace a value of theirs. */
const addOnly = 'list(append)+dict(no_replace,recurse_list)+str()';

interface Patch {
  op: 'add';
  path: string;
  value: unknown;
}

/**
 * A part that restates the distro's `users`, which the list in our part would otherwise replace. It goes first,
 * so that a `users` list of their own, even one in a template or an include, still drops the default user.
 */
export function partsBefore(theirs: Theirs, ours: Mapping): string[] {
  const mayKeepEarlierList =
    /^users:/m.test(theirs.unreadable) && /^merge_(how|type):/m.test(theirs.unreadable);
  if (!('users' in ours) || 'users' in theirs.config || mayKeepEarlierList) return [];
  const text = '#cloud-config\nusers: [default]\n';
  return [formatPart({ type: 'text/cloud-config', filename: 'ionos-machine-defaults.cfg', text })];
}

/** Our cloud-config, after a patch for where cloud-init's merge would lose some of it: `emptyLists`, `sharedAccount`. */
export function partsAfter(theirs: Theirs, ours: { text: string; config: Mapping }, login?: Login): string[] {
  const patches = [...emptyLists(theirs, ours.config), ...sharedAccount(theirs, login)];
  const patch = {
    type: 'text/cloud-config-jsonp',
    filename: 'ionos-machine-patch.json',
    text: `#cloud-config-jsonp\n${JSON.stringify(patches, null, 2)}\n`,
  };
  const config = {
    type: 'text/cloud-config',
    filename: 'ionos-machine.cfg',
    text: ours.text,
    mergeType: addOnly,
  };
  return (theirs.exact && patches.length > 0 ? [patch, config] : [config]).map(formatPart);
}

/** Warns of what `partsAfter` would patch, where a template, an include or a merge rule makes patching unsafe. */
export function mergeWarnings(
  theirs: Theirs,
  ours: Mapping,
  login: Login | undefined,
  wording: Wording,
): string[] {
  if (theirs.exact) return [];
  const warnings = emptyLists(theirs, ours).map(
    ({ path }) =>
      `"${path.slice(1)}" in the user data is empty, so the driver's entries may be lost; remove it`,
  );
  const names = [...theirs.unreadable.matchAll(/\bname: *["']?([\w.-]+)/g)].map(([, name]) => name);
  const inTemplate = login && names.includes(login.user) && /ssh.authorized.keys/.test(theirs.unreadable);
  if (inTemplate || sharedAccount(theirs, login).length > 0) {
    warnings.push(
      "the user data gives keys to the SSH user, which may displace the driver's key; " +
        `choose another ${nameOf('sshUser', wording)}`,
    );
  }
  return warnings;
}

/** Nothing can be appended to a bare `runcmd:`, which is null. */
function emptyLists({ config }: Theirs, ours: Mapping): Patch[] {
  const shared = Object.keys(ours).filter((key) => Array.isArray(ours[key]) && Object.hasOwn(config, key));
  const wrong = shared.find((key) => config[key] !== null && !Array.isArray(config[key]));
  if (wrong)
    throw new UserDataError(`"${wrong}" in the user data must be a list, since the driver adds to it`);
  return shared
    .filter((key) => config[key] === null)
    .map((key) => ({ op: 'add', path: `/${key}`, value: [] }));
}

/** Of two entries for one account, cloud-init keeps only the first one's keys. */
function sharedAccount({ config }: Theirs, login?: Login): Patch[] {
  const account = login && findAccount(config.users, login.user);
  if (!account || account.keys === undefined) return [];
  const path = `/users/${account.index}/${account.keysField}`;
  return [{ op: 'add', path, value: [account.keys ?? [], publicKeysOf(login)].flat() }];
}
