import { expect, test } from 'vitest';
import { createStage } from '../helpers/features.ts';

test.each([
  [undefined, '--ionoscloud-create-nat', '--ionoscloud-private-lan', '--ionoscloud-nat-flowlogs'],
  ['fields', 'createNat', 'privateLan', 'natFlowlogs'],
  ['variables', 'IONOSCLOUD_CREATE_NAT', 'IONOSCLOUD_PRIVATE_LAN', 'IONOSCLOUD_NAT_FLOWLOGS'],
])('the wording %s names options as %s', async (wording, createNat, privateLan, flowLogs) => {
  const stage = createStage({ underHost: true });
  const check = (options) =>
    stage.check(stage.define('a', { nicDhcp: true, ...options }, stage.process({ wording })));
  await expect(check({ createNat: true })).rejects.toThrow(
    `${createNat}: a NAT gateway needs a private LAN; set ${privateLan}`,
  );
  expect((await check({ natFlowlogs: ['x'] })).warnings).toEqual([
    `${flowLogs}: has no effect without ${createNat}`,
  ]);
});

test("a template's user reads of no flag, but their own text is quoted as it is", async () => {
  const stage = createStage();
  const options = { token: '', cloudInitB64: 'not base64!', lanId: '--ionoscloud-ram' };
  expect(await stage.problems(options, stage.process({ wording: 'fields' }))).toEqual([
    'lanId: "--ionoscloud-ram" is not a number; for a name, use lanName',
    expect.stringMatching(/^token: no credential: set IONOSCLOUD_TOKEN or/),
    'cloudInitB64: is not valid base64; plain text belongs in cloudInit',
  ]);
});
