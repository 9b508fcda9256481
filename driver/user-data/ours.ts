import { Document, isMap, isScalar, isSeq, Scalar, visit, YAMLMap } from 'yaml';
import { afterTheirCommands } from './after-theirs.ts';
import { editCloudConfig, type Mapping, readCloudConfig } from './cloud-config.ts';
import { tidy } from './decode.ts';
import { UserDataError } from './error.ts';
import { hostnameFor } from './hostname.ts';
import type { UserDataInput } from './index.ts';
import { findAccount, loginEntry } from './login.ts';
import { routeCommand } from './route.ts';
import type { Theirs } from './theirs.ts';

export const datacenterIdPath = '/etc/ionos-machine/datacenter-id';
const csiConfigPath = '/etc/ie-csi/cfg.json';

const rancherPart = "Rancher's cloud-config";
const extraPart = 'the cluster join cloud-config';

/** All that the driver adds, as one cloud-config: Rancher's file, the extra one, the route, the hostname and the login. */
export function writeOurs(input: UserDataInput, theirs: Theirs): { text: string; config: Mapping } {
  const document = editCloudConfig(tidy(input.rancherCloudConfig ?? '', rancherPart), rancherPart);
  const ours = isMap(document.contents) ? document.contents : new YAMLMap();
  document.contents = ours;
  dropRepeatedCommands(ours, theirs.config.runcmd);
  addTo(ours, editCloudConfig(tidy(input.extraCloudConfig ?? '', extraPart), extraPart).contents);
  if (input.extraCloudConfig && input.datacenterId)
    addTo(ours, quoted({ write_files: [{ path: datacenterIdPath, content: input.datacenterId }] }));
  const theirFiles = Array.isArray(theirs.config.write_files) ? theirs.config.write_files : [];
  if (input.csiConfig && !theirFiles.some((file) => file?.path === csiConfigPath)) {
    const content = `${JSON.stringify({ 'datacenter-id': input.datacenterId })}\n`;
    addTo(ours, quoted({ write_files: [{ path: csiConfigPath, content }] }));
  }
  const commands = ours.get('runcmd');
  if (theirs.entity && isSeq(commands) && commands.items.length > 0) {
    ours.delete('runcmd');
    addTo(ours, quoted(afterTheirCommands(commands.toJS(document))));
  }
  if (input.gatewayIps?.length) addTo(ours, quoted({ bootcmd: [routeCommand(input.gatewayIps)] }));
  // Rancher's file repeats the machine's name, whether or not that is a valid hostname.
  if (ours.get('hostname') === input.hostname && hostnameFor(input.hostname) !== input.hostname)
    ours.delete('hostname');
  addTo(ours, quoted({ hostname: hostnameFor(input.hostname) }));
  if (input.login) addLogin(ours, input.login, theirs);

  // The guest takes its short name from `fqdn` only while there is no `hostname`.
  const { hostname, fqdn } = theirs.config;
  if (hostname || fqdn || /^fqdn:/m.test(theirs.unreadable)) ours.delete('hostname');
  // A merge rule in the text would beat the one in our part's header.
  ours.delete('merge_how');
  ours.delete('merge_type');

  const text = `#cloud-config\n${document.toString({ lineWidth: 0 })}`;
  return { text, config: readCloudConfig(text, "the driver's cloud-config") ?? {} };
}

/** Some users call Rancher's install script from their own runcmd. It must still run only once. */
function dropRepeatedCommands(ours: YAMLMap, theirCommands: unknown): void {
  const commands = ours.get('runcmd');
  if (!isSeq(commands) || !Array.isArray(theirCommands)) return;
  const lines = theirCommands.map((command) => (Array.isArray(command) ? command.join(' ') : command));
  commands.items = commands.items.filter((command) => !(isScalar(command) && lines.includes(command.value)));
}

function addLogin(ours: YAMLMap, login: NonNullable<UserDataInput['login']>, theirs: Theirs): void {
  const users = ours.get('users');
  const inRanchers = findAccount(isSeq(users) ? users.toJSON() : [], login.user);
  // Any `users` list replaces the distro's. When the user has data, the default comes in a part ahead of it.
  const keepDefault = !ours.has('users') && !theirs.entity;
  const entry = loginEntry(login, findAccount(theirs.config.users, login.user) ?? inRanchers);
  if (inRanchers && isSeq(users)) addTo(users.get(inRanchers.index), quoted(entry));
  else addTo(ours, quoted({ users: keepDefault ? ['default', entry] : [entry] }));
}

/** Merges by the rule that our part asks of cloud-init: lists grow, and a value that is set stays. */
function addTo(target: unknown, addition: unknown): void {
  if (!isMap(target) || !isMap(addition)) return;
  for (const { key, value } of addition.items) {
    const name = isScalar(key) ? key.value : key;
    const present: unknown = target.get(name, true);
    if (present === undefined || isNull(present)) target.set(key, value);
    else if (isSeq(present) && isSeq(value)) present.items.push(...value.items);
    else if (isSeq(value)) throw new UserDataError(`"${name}" in ${rancherPart} must be a list`);
    else addTo(present, value);
  }
}

function isNull(node: unknown): boolean {
  return isScalar(node) && node.type === Scalar.PLAIN && /^(|~|null)$/i.test(String(node.value));
}

/** Nodes for the failsafe schema, in which only quotes keep a hostname such as `no` or `0123` a string. */
function quoted(value: Mapping): unknown {
  const document = new Document(value);
  visit(document, {
    Scalar(role, node) {
      const style = String(node.value).includes('\n') ? Scalar.BLOCK_LITERAL : Scalar.QUOTE_DOUBLE;
      node.type = role !== 'key' && typeof node.value === 'string' ? style : Scalar.PLAIN;
      node.value = String(node.value);
    },
  });
  return document.contents;
}
