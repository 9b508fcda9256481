/**
 * Rancher replaces a pool's nodes when the hash of its machine config changes. By the source of Rancher 2.7.2 to 2.15:
 * - The installed driver's flags are the schema of a custom resource, with their defaults. So each reading of a
 *   config drops the fields that this driver lacks, and fills in those that the config lacks.
 * - A pool keeps the schema that it was made with, in `dynamicSchemaSpec`, and only those fields are hashed.
 * - Empty texts and lists are left out of the hash. `false` is not.
 */
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { createPluginDriver } from '../../../driver/plugin.ts';
import type { Flag } from '../../../rpc/index.ts';
import { createWorld } from '../../helpers/world.ts';
import { goReleases } from './go-releases.ts';
import { createJob, type MachineSecret, removeJob } from './rancher-machine.ts';
import { simulatedPod } from './rancher-pod.ts';

const ours = await createPluginDriver({ say() {} }).getCreateFlags();
const earlierOfOurs = Object.entries<object>(
  JSON.parse(readFileSync('fixtures/released/0.2.0/surface/plugin-flags.json', 'utf8')),
).map(([name, flag]) => ({ name, ...flag }) as Flag);

const fieldOf = ({ name }: Flag) =>
  name.replace('ionoscloud-', '').replace(/-(.)/g, (_, first) => first.toUpperCase());
const flagsOf = (wanted: string) => goReleases.find(({ release }) => release === wanted).flags;
const isIn = (flags: Flag[]) => (flag: Flag) => flags.some(({ name }) => name === flag.name);

/** Numbers are texts in Rancher's schema. */
const defaultOf = (flag: Flag) =>
  flag.type === 'bool' ? false : flag.type === 'int' ? String(flag.default) : flag.default;

/** The config as Kubernetes serves it, and as it stores it at a write, while that driver is installed. */
const served = (stored: object, driver: Flag[]) =>
  Object.fromEntries(driver.map((flag) => [fieldOf(flag), stored[fieldOf(flag)] ?? defaultOf(flag)]));

function hashedFields(stored: object, poolSchema: Flag[], driver: Flag[]) {
  const fields = Object.entries(served(stored, driver.filter(isIn(poolSchema))));
  return Object.fromEntries(fields.filter(([, value]) => value.length !== 0));
}

/** A config with nothing chosen, and one with everything. */
function configsOf(driver: Flag[]) {
  const chosen = { string: 'chosen', int: '7', bool: true, stringSlice: ['one', 'two'] };
  return [served({}, driver), Object.fromEntries(driver.map((flag) => [fieldOf(flag), chosen[flag.type]]))];
}

describe.each(goReleases)('a pool made with $release', ({ release, flags }) => {
  const fromThen = goReleases.slice(goReleases.findIndex((one) => one.release === release));

  test('keeps its hash under our driver, whose flags have the same types', () => {
    for (const { name, type } of flags)
      expect(ours.find((flag) => flag.name === name)?.type, name).toBe(type);
    for (const config of configsOf(flags))
      expect(hashedFields(config, flags, ours)).toEqual(hashedFields(config, flags, flags));
  });

  test('keeps it on going back, even if the config was saved meanwhile', () => {
    for (const config of configsOf(flags))
      expect(hashedFields(served(config, ours), flags, flags)).toEqual(hashedFields(config, flags, flags));
  });

  test("keeps it from any later release, once that one's missing fields are out of its schema", () => {
    for (const { flags: installed } of fromThen) {
      const trimmed = flags.filter(isIn(installed));
      for (const config of configsOf(flags)) {
        const before = hashedFields(config, flags, installed);
        expect(hashedFields(config, trimmed, installed)).toEqual(before);
        expect(hashedFields(config, trimmed, ours)).toEqual(before);
      }
    }
  });
});

test.each(['6.0.0', '6.1.4', '7.0.6', '7.0.8', 'after 7.1.0-rc.1'])(
  'the defaults that %s left in a config still make a machine',
  async (release) => {
    const world = createWorld();
    const secret: MachineSecret = {};
    // The endpoint must be the sandbox's, which does not offer the old default CPU families.
    const chosen = { endpoint: '', cpuFamily: '' };
    await createJob(simulatedPod(world), secret, 'worker', served(chosen, flagsOf(release)));
    expect(world.inventory()).toContain('server worker');
    await removeJob(simulatedPod(world), secret, 'worker');
    expect(world.inventory()).toEqual([]);
  },
);

test('a pool made with our 0.2.0 keeps its hash', () => {
  for (const config of configsOf(earlierOfOurs))
    expect(hashedFields(config, earlierOfOurs, ours)).toEqual(
      hashedFields(config, earlierOfOurs, earlierOfOurs),
    );
});

describe('as the manual warns, the hash changes', () => {
  test.each([
    ['7.0.8', '7.1.0-rc.1', 'appendRkeUserdata'],
    ['6.1.4', '7.0.8', 'sshInUserData'],
  ])('for a pool of %s under %s, since %s comes back', (made, installed, field) => {
    const config = served({}, flagsOf(made));
    const before = hashedFields(config, flagsOf(made), flagsOf(installed));
    expect(before).not.toHaveProperty(field);
    expect(hashedFields(config, flagsOf(made), ours)).toEqual({ ...before, [field]: false });
  });

  test('for a config that is older than its pool and lacks `template`, and for no other missing field', () => {
    const changed = goReleases.flatMap(({ flags: made }, index) =>
      goReleases.slice(index).flatMap(({ flags: pool }) => {
        const [before, after] = [pool, ours].map((driver) => hashedFields(served({}, made), pool, driver));
        return Object.keys({ ...before, ...after }).filter((field) => before[field] !== after[field]);
      }),
    );
    expect([...new Set(changed)]).toEqual(['template']);
  });

  test('for a pool made with our driver, on going back to any release', () => {
    const config = served({}, ours);
    for (const { release, flags } of goReleases)
      expect(hashedFields(config, ours, flags), release).not.toEqual(hashedFields(config, ours, ours));
  });
});
