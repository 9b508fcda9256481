import { describe, expect, test } from 'vitest';
import { Machine, RemovalError, ServerGoneError } from '../../../driver/index.ts';
import { createWorld } from '../../helpers/world.ts';

async function afterRevocation(unknowns = {}) {
  const world = createWorld({ unknowns });
  const { accounts } = world.cloud;
  const maker = accounts.addUser({ email: 'maker@example.com', administrator: false });
  const token = accounts.issueToken(maker);
  const made = await world.run(world.create('web1', { token }));
  world.cloud.settle();
  accounts.revokeToken(token);
  const open = (config, env) => Machine.fromConfig(config, world.process({ env }));
  return { ...made, world, accounts, maker, token, open, asItWas: world.inventory() };
}

describe.each(['config', 'before'])('when the stored token has been revoked (%s)', (which) => {
  test.each([
    [
      'a new token of the same user',
      ({ accounts, maker }) => ({ IONOSCLOUD_TOKEN: `${accounts.issueToken(maker)}\n` }),
    ],
    [
      "an administrator's password",
      () => ({ IONOS_USERNAME: 'sandbox@example.com', IONOS_PASSWORD: 'sandbox-password' }),
    ],
  ])('%s in the environment removes the machine', async (_, envOf) => {
    const scene = await afterRevocation();
    await scene.world.run(scene.open(scene[which], envOf(scene)).remove());
    expect(scene.world.cloud.resources()).toEqual([]);
  });

  const stranger =
    (details) =>
    ({ accounts }) => ({
      IONOSCLOUD_TOKEN: accounts.issueToken(accounts.addUser({ email: 'other@example.com', ...details })),
    });
  test.each([
    ['no other credential', () => ({}), /not accepted/],
    ["another contract's token", stranger({ contracts: [4711] }), /contract 4711/],
    ['the token of a user who cannot see it', stranger({ administrator: false }), /unable to see/],
  ])('%s never reads as gone', async (_, envOf, cause) => {
    const scene = await afterRevocation();
    const machine = scene.open(scene[which], envOf(scene));
    const failure = await scene.world.run(machine.remove()).catch((error) => error);
    expect(failure).toBeInstanceOf(RemovalError);
    expect(failure.message).toMatch(cause);
    expect(failure.message).not.toMatch(/not found/i);
    expect(JSON.stringify([failure.message, failure.receipt, await machine.ledger()])).not.toContain(
      scene.token,
    );
    expect(await scene.world.run(machine.state()).catch((error) => error)).not.toBeInstanceOf(
      ServerGoneError,
    );
    expect(scene.world.inventory()).toEqual(scene.asItWas);
  });
});

test("a proxy's 404 page never reads as gone", async () => {
  const world = createWorld();
  const { machine, config } = await world.run(world.create('web1'));
  world.cloud.inject({ when: () => true, kind: 'proxy-404', times: Infinity });
  const failures = await world.run(
    Promise.all([machine.state(), world.remove(config)].map((work) => work.catch((error) => error))),
  );
  expect(failures.map(({ name }) => name)).toEqual(['CloudError', 'RemovalError']);
  expect(failures[1].message).not.toMatch(/not found/i);
});

test("a new machine is never made with the environment's credential in place of a refused one", async () => {
  const world = createWorld();
  const runtime = world.process({ env: { IONOS_TOKEN: world.cloud.token } });
  await expect(world.run(world.create('web1', { token: 'revoked' }, runtime))).rejects.toThrow(
    /refused the credential/,
  );
  expect(world.cloud.resources()).toEqual([]);
});
