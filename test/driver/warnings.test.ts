import { expect, test } from 'vitest';
import { createStage } from '../helpers/features.ts';

const warningsFor = async (options, stage = createStage()) =>
  (await stage.check(stage.define('web1', { nicDhcp: true, ...options }))).warnings;

test('a contract that seems to have no address left gets a warning, and IONOS decides', async () => {
  const stage = createStage({ quotas: { reservableIps: 1 } });
  stage.reserve();
  expect(await warningsFor({}, stage)).toEqual([expect.stringContaining('0 of 1 left')]);
});

test("the NAT rules that Rancher's form sends unasked get no warning", async () => {
  const natRules = ['rule01:SNAT:TCP::::22:22', 'rule23:SNAT:ALL:::::'];
  expect(await warningsFor({ natRules, skipDefaultNatRules: true })).toEqual([]);
});

test('a new gateway without any rule gets a warning', async () => {
  const options = { privateLan: true, createNat: true, hostAddress: 'private', skipDefaultNatRules: true };
  expect(await warningsFor(options)).toEqual([expect.stringContaining('has no rule and lets nothing out')]);
  expect(await warningsFor({ ...options, natRules: ['all:::::::'] })).toEqual([]);
});

test.each([
  [{}, true],
  [{ cloudInit: 'packages: [git]' }, true],
  [{ cloudInit: 'runcmd: [netplan apply]' }, false],
  [{ cloudInitB64: btoa('#!/bin/sh\nip addr add 10.0.0.5/24 dev ens6') }, false],
  [{ cloudInit: '#include https://example.com/init' }, false],
  [{ waitForIpChange: true }, false],
])('without DHCP, %j gets a warning: %s', async (options, warns) => {
  const expected = warns ? [expect.stringMatching(/^--ionoscloud-nic-dhcp: .*never learn its address/)] : [];
  expect(await warningsFor({ nicDhcp: false, ...options })).toEqual(expected);
});
