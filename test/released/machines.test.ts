/** Machines that the releases stored open whole, and new configs keep the keys that hosts read. */
import { describe, expect, test } from 'vitest';
import { HostStore, Machine } from '../../driver/index.ts';
import { optionsOf, parseConfig } from '../../driver/store/config.ts';
import { createCli } from '../helpers/cli.ts';
import { createStage } from '../helpers/features.ts';
import { releases } from './fixtures.ts';

describe.each(releases)('$version', ({ copyOfStore, fixture, fixturesIn, storedCloud }) => {
  const options = fixture('machines/options.json');
  const created = ['public', 'gateway', 'borrower'];
  const configOf = (name) => fixture(`machines/store/machines/${name}/config.json`).Driver;

  test('every option is stored under its released key, in its released form', () => {
    const { Version, ConfigFormat, ...released } = configOf('every-option');
    const define = (given) =>
      Machine.define({ name: 'every-option', storePath: '/store', options: given }).config();
    expect(define(options['every-option'])).toMatchObject(released);

    // With all of them on, two switches that had swapped keys would look the same.
    const switches = Object.keys(options['every-option']).filter(
      (name) => options['every-option'][name] === true,
    );
    for (const name of switches) {
      const key = Object.keys(released).find((stored) => stored.toLowerCase() === name.toLowerCase());
      expect(define({ [name]: true })[key], name).toBe(true);
    }
  });

  test('every option is read back from the stored config', () => {
    expect(optionsOf(parseConfig(configOf('every-option')))).toMatchObject(options['every-option']);
  });

  test('the store lists its machines with their configs and ledgers whole', async () => {
    const store = new HostStore(copyOfStore('machines'));
    expect((await store.list()).map(({ name }) => name).sort()).toEqual(Object.keys(options).sort());
    for (const name of Object.keys(options)) {
      const { ConfigFormat, Ledger, ...released } = configOf(name);
      expect((await store.load(name)).config()).toMatchObject({ ...released, StorePath: store.path });
    }
    for (const [owner, { version, ...ledger }] of fixturesIn('machines/store/ionoscloud/ledgers')) {
      expect(await store.runtime.ledgers.load(owner)).toMatchObject(ledger);
    }
    expect(await store.runtime.ledgers.installation('proposal')).toBe(configOf('public').Ledger.installation);
  });

  test("a stored machine's config alone is enough to stop it and to remove all that is its own", async () => {
    const { run, process, inventory } = createStage(storedCloud('machines'));
    for (const name of created) {
      const machine = Machine.fromConfig(configOf(name), process());
      expect(await run(machine.state())).toBe('Running');
      await run(machine.power('stop'));
      expect(await run(machine.state())).toBe('Stopped');
      await run(machine.remove());
    }
    expect(inventory()).toEqual([
      'datacenter theirs',
      'ipblock theirs',
      'lan storage',
      'lan theirs',
      'natgateway theirs',
    ]);
  });

  test.each(created)('a machine made like %s gets every key that the stored one has', async (name) => {
    const { config } = await createStage(storedCloud('machines')).make(options[name]);
    const filledKeys = (stored) =>
      Object.entries(stored).flatMap(([key, value]) => (value ? `${key}: ${typeof value}` : []));
    expect(filledKeys(config)).toEqual(expect.arrayContaining(filledKeys(configOf(name))));
  });

  test('ledger --json keeps its fields', async () => {
    const { version, ...ledger } = configOf('borrower').Ledger;
    const env = { MACHINE_STORAGE_PATH: copyOfStore('machines') };
    expect(await createCli().json('ledger borrower', { env })).toMatchObject(ledger);
  });
});
