/** Shared by the tests of options: a world with ways to arrange it and to read back what a machine became. */
import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { CheckError, Machine } from '../../driver/index.ts';
import { describeUserData } from '../../driver/user-data/index.ts';
import { createWorld, endpoint, publicKey } from './world.ts';

export const otherKey = `${publicKey.replace('Hg5c', 'Hg5d')} ada@laptop`;

export const privateKey = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  .privateKey.export({ type: 'sec1', format: 'pem' })
  .toString();

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'ionos-machine-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function tempFile(content: string | Buffer) {
  const path = join(tempFolder(), 'file');
  writeFileSync(path, content);
  return path;
}

/** With `underHost`, its machines are defined as the plugin's are. */
export function createStage({
  underHost,
  ...settings
}: Parameters<typeof createWorld>[0] & { underHost?: boolean } = {}) {
  const world = createWorld(settings);
  const { cloud } = world;
  const person = cloud.outsider();
  const define = (name: string, given = {}, runtime = world.process()) =>
    Machine.define(
      { name, storePath: '/store', options: { token: cloud.token, endpoint, ...given }, underHost },
      runtime,
    );

  /** A check may read files and load modules, so time moves only while it waits for less than its deadline. */
  async function check(machine: Machine) {
    const { sleep } = world.clock;
    const waits = [];
    world.clock.sleep = (ms, signal) => {
      const wait = sleep(ms, signal);
      if (ms < 60_000) waits.push(wait.catch(() => {}));
      return wait;
    };
    let ended = false;
    const checked = machine.check().finally(() => {
      ended = true;
      world.clock.sleep = sleep;
    });
    checked.catch(() => {});
    while (!ended) await (waits.length > 0 ? world.run(waits.shift()) : setImmediate());
    return checked;
  }

  const all = (kind) => cloud.resources(kind).map(({ properties }) => properties);

  return {
    ...world,
    define,
    check,
    person,
    all,
    datacenter: (name = 'docker-machine-data-center', location = 'us/las') =>
      person.create('/datacenters', { name, location }),
    lan: (datacenter, name, properties = {}) =>
      person.create(`${datacenter.path}/lans`, { name, public: false, ...properties }),
    reserve: (location = 'us/las') =>
      person.create('/ipblocks', { name: 'theirs', location, size: 1 }).properties.ips[0] as string,
    group: (datacenter, name, ...rules) =>
      person.create(
        `${datacenter.path}/securitygroups`,
        { name },
        { rules: rules.map((properties) => ({ properties })) },
      ),
    imageId: (name, collection = 'images', location = 'us/las') =>
      person
        .get(`/${collection}?depth=1`)
        .items.find(({ properties }) => properties.name === name && properties.location === location).id,
    userData() {
      const { userData } = all('volume')[0];
      return userData ? describeUserData(Buffer.from(String(userData), 'base64')) : '';
    },
    writes: () =>
      cloud.calls.filter(({ method, userAgent }) => method !== 'GET' && userAgent !== 'sandbox-actor'),

    /** Checks and creates `web1`. */
    async make(options = {}, runtime = world.process()) {
      const machine = define('web1', options, runtime);
      const { warnings } = await check(machine);
      await world.run(machine.create());
      return { machine, warnings, config: JSON.parse(JSON.stringify(machine.config())) };
    },

    /** What the check refuses, as `option: message`. */
    problems: (options = {}, runtime = world.process()): Promise<string[]> =>
      check(define('web1', options, runtime)).then(
        () => [],
        (error) => {
          if (!(error instanceof CheckError)) throw error;
          return error.problems.map(({ option, message }) => `${option ?? ''}: ${message}`);
        },
      ),
  };
}

export type Stage = ReturnType<typeof createStage>;
export const ssh = { protocol: 'TCP', portRangeStart: 22, portRangeEnd: 22 };
