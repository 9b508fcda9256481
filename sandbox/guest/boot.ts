import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import * as z from 'zod';

/** What cloud-init would have left behind, as far as SSH can tell. */
export interface Boot {
  logins: { user: string; publicKey: string }[];
  errors: string[];
  hostname: string;
}

const maxUnpackedBytes = 8 * 1024 * 1024;

/** The image lets root in, so top-level keys reach root as well as the distro's own user. */
const defaultUsers = ['root', 'ubuntu'];

const imageHostname = 'ubuntu';
/** Linux refuses a longer one, and the guest then keeps the image's. */
const longestHostname = 64;

const keys = z.array(z.string()).catch([]);
const account = z.object({ name: z.string(), ssh_authorized_keys: keys, 'ssh-authorized-keys': keys });
const cloudConfig = z
  .object({
    hostname: z.string().optional().catch(undefined),
    ssh_authorized_keys: keys,
    users: z.array(account.nullable().catch(null)).catch([]),
  })
  .nullable();

/** Reads base64 user data. Parts add up: cloud-init's merge rules, templates and scripts are not modelled. */
export function boot(userData: string): Boot {
  const result: Boot = { logins: [], errors: [], hostname: imageHostname };
  try {
    for (const text of leaves(Buffer.from(userData, 'base64'))) applyPart(text, result);
  } catch {
    result.errors.push('Failed to unpack the user data');
  }
  return result;
}

function applyPart(text: string, result: Boot): void {
  const { logins, errors } = result;
  if (!/^\s*#cloud-config(?!-)/.test(text)) {
    if (!/^\s*(#!|#include|#cloud-|#part-handler|## template:|$)/.test(text)) {
      errors.push('Unhandled non-multipart (text/x-not-multipart) userdata');
    }
    return;
  }
  try {
    const config = cloudConfig.parse(parse(text, { version: '1.1', uniqueKeys: false, logLevel: 'error' }));
    if (config?.hostname && config.hostname.length <= longestHostname) result.hostname = config.hostname;
    for (const publicKey of config?.ssh_authorized_keys ?? []) {
      logins.push(...defaultUsers.map((user) => ({ user, publicKey })));
    }
    for (const entry of config?.users.filter((user) => user !== null) ?? []) {
      const publicKeys = [...entry.ssh_authorized_keys, ...entry['ssh-authorized-keys']];
      logins.push(...publicKeys.map((publicKey) => ({ user: entry.name, publicKey })));
    }
  } catch {
    errors.push('Failed loading yaml blob: the cloud-config is not a valid YAML mapping');
  }
}

function unpack(data: Buffer): string {
  const isGzip = data[0] === 0x1f && data[1] === 0x8b;
  return (isGzip ? gunzipSync(data, { maxOutputLength: maxUnpackedBytes }) : data).toString();
}

function leaves(data: Buffer): string[] {
  const text = unpack(data);
  return /^(content-type|mime-version):/i.test(text) ? mimeLeaves(text.replaceAll('\r\n', '\n')) : [text];
}

function mimeLeaves(entity: string): string[] {
  const [, headers = '', body = ''] = /^(.*?)(?:^|\n)\n(.*)$/s.exec(entity) ?? [];
  const boundary = /boundary="?([^";\n]+)/i.exec(headers)?.[1];
  if (boundary) {
    const parts = `\n${body}`.split(`\n--${boundary}`).slice(1);
    return parts.filter((part) => !part.startsWith('--')).flatMap((part) => mimeLeaves(part.slice(1)));
  }
  const isBase64 = /^content-transfer-encoding:\s*base64/im.test(headers);
  const text = unpack(Buffer.from(body, isBase64 ? 'base64' : 'utf8'));
  // A declared type stands in for the first line.
  const type = /^content-type:\s*([^;\s]+)/im.exec(headers)?.[1]?.toLowerCase() ?? 'text/plain';
  if (type === 'text/cloud-config') return [`#cloud-config\n${text}`];
  return type === 'text/plain' || type.includes('gzip') ? [text] : [];
}
