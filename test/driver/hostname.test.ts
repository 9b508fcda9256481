import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { buildUserData } from '../../driver/user-data/index.ts';

const hostnameOf = (hostname: string, rancherCloudConfig?: string) =>
  parse(buildUserData({ cloudInit: '', cloudInitB64: '', hostname, rancherCloudConfig }).data.toString())
    .hostname;

test.each(['web1', 'Web-1.example.org', 'a'.repeat(63)])('%s is its own hostname', (name) => {
  expect(hostnameOf(name)).toBe(name);
});

test('names that a guest would refuse get valid hostnames that differ', () => {
  const long = 'runner-'.repeat(11);
  const names = [`${long}1`, `${long}2`, `a.${long}1`, 'a'.repeat(64), 'web-', 'web.', 'a..b', 'a.-b'];
  const hostnames = names.map((name) => hostnameOf(name));
  for (const hostname of hostnames) expect(hostname).toMatch(/^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
  expect(new Set(hostnames).size).toBe(names.length);
  expect(hostnameOf(names[0], `#cloud-config\nhostname: ${names[0]}\n`)).toBe(hostnames[0]);
});
