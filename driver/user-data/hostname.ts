import { createHash } from 'node:crypto';

const longestHostname = 63;
const digestLength = 8;

/** The machine's name, if a guest accepts it as a hostname. Otherwise its start, and a digest of all of it. */
export function hostnameFor(name: string): string {
  const hasValidLabels = name.split('.').every((label) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/i.test(label));
  if (hasValidLabels && name.length <= longestHostname) return name;
  const start = name.replaceAll(/[^a-z0-9]/gi, '-').slice(0, longestHostname - digestLength - 1);
  const digest = createHash('sha256').update(name).digest('hex').slice(0, digestLength);
  return `${start.replace(/-+$/, '')}-${digest}`;
}
