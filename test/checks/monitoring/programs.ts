import { existsSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parse } from 'yaml';

export const rulesFile = resolve('deploy/monitoring/alerts.yaml');
export const rules = parse(readFileSync(rulesFile, 'utf8')).groups.flatMap((group) => group.rules);

export function program(name: 'prometheus' | 'promtool') {
  const path = resolve('.cache/monitoring/usr/bin', name);
  if (!existsSync(path)) throw new Error(`${name} is missing; run test/checks/monitoring/install.sh`);
  return path;
}
