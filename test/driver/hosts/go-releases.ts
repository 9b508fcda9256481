/** The flags of each release of IONOS's Go driver, oldest first. */
import { readFileSync } from 'node:fs';
import type { Flag } from '../../../rpc/index.ts';

type Changes = Record<string, { type: string; default: unknown } | null>;

const changes: Record<string, Changes> = JSON.parse(readFileSync('fixtures/go-driver/releases.json', 'utf8'));

export const goReleases = Object.keys(changes).map((release, index) => {
  const all: Changes = Object.assign({}, ...Object.values(changes).slice(0, index + 1));
  const flags = Object.entries(all).flatMap(([name, flag]) =>
    flag ? [{ name: `ionoscloud-${name}`, ...flag }] : [],
  );
  return { release, flags: flags as Flag[] };
});
