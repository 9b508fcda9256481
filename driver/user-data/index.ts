import { gzipSync } from 'node:zlib';
import type { Wording } from '../options/wording.ts';
import { mergeWarnings, partsAfter, partsBefore } from './combine.ts';
import { gunzip, isGzip, maxUserDataBytes } from './decode.ts';
import type { Login } from './login.ts';
import { formatArchive, isMime, maxDepth, walkArchive } from './mime.ts';
import { writeOurs } from './ours.ts';
import { readTheirs } from './theirs.ts';

export { UserDataError } from './error.ts';
export { datacenterIdPath } from './ours.ts';

export interface UserDataInput {
  /** `--ionoscloud-cloud-init`. May be empty. */
  cloudInit: string;
  /** `--ionoscloud-cloud-init-b64`. May hold gzip, and wins when both are set. */
  cloudInitB64: string;
  /** The machine's name. It gives the hostname, unless the user's data or Rancher's file sets one. */
  hostname: string;
  /** A sudo user, or root, to add with its keys. */
  login?: Login;
  /** The content of the file that Rancher wrote. */
  rancherCloudConfig?: string;
  /** A further cloud-config, whose commands run after the user's and Rancher's. */
  extraCloudConfig?: string;
  /** Written to `datacenterIdPath` for the further cloud-config, which was made before the datacenter was known. */
  datacenterId?: string;
  /** Writes `datacenterId` where IONOS's CSI driver reads it, unless the user's data has that file. */
  csiConfig?: boolean;
  /** The NAT gateway's addresses on the machine's LAN, for the default route. */
  gatewayIps?: string[];
  wording?: Wording;
}

/**
 * The user's data is never rewritten. It travels as one part of a MIME archive, and cloud-init merges ours into it.
 * The same input gives the same bytes.
 */
export function buildUserData(input: UserDataInput): { data: Buffer; warnings: string[] } {
  const { wording = 'flags' } = input;
  const theirs = readTheirs(input.cloudInit, input.cloudInitB64, wording);
  const ours = writeOurs(input, theirs);
  if (!theirs.entity) return { data: Buffer.from(ours.text), warnings: theirs.warnings };
  const archive = formatArchive([
    ...partsBefore(theirs, ours.config),
    theirs.entity,
    ...partsAfter(theirs, ours, input.login),
  ]);
  return {
    data: theirs.compressed ? gzipSync(archive) : Buffer.from(archive),
    warnings: [...theirs.warnings, ...mergeWarnings(theirs, ours.config, input.login, wording)],
  };
}

/** A guess from the words in the user's data, which errs toward yes. What it includes from a URL may do anything. */
export function mayConfigureNetwork(cloudInit: string, cloudInitB64: string): boolean {
  const { entity } = readTheirs(cloudInit, cloudInitB64, 'flags');
  const signs = /network|netplan|nmcli|ifconfig|dhclient|dhcpcd|\bip\W+(-4\W+)?a(dd(r|ress)?)?\b|x-include/i;
  return entity !== undefined && signs.test(describeUserData(Buffer.from(entity)));
}

/** The result of `buildUserData` with every part decoded. It shows whatever secrets the data holds. */
export function describeUserData(data: Buffer): string {
  const source = 'the user data';
  // Room for three inputs at their limit, in base64.
  const text = (isGzip(data) ? gunzip(data, source, 8 * maxUserDataBytes) : data).toString();
  if (!isMime(text)) return text;
  return [...walkArchive(text, source, maxDepth + 1)]
    .map(({ type, filename, mergeType, text: content }, index) => {
      const details = [type, filename, mergeType && `merged by ${mergeType}`].filter(Boolean).join(', ');
      return `--- part ${index + 1}: ${details} ---\n${content.trimEnd()}\n`;
    })
    .join('');
}
