import { expect, test } from 'vitest';
import { liveEnvironment } from './settings.ts';

test.each([
  {},
  { IONOS_LIVE_TOKEN: 't' },
  { IONOS_LIVE_TEST: '1', IONOS_LIVE_TOKEN: 't' },
  { IONOS_LIVE_TEST: 'create-billed-resources', IONOS_TOKEN: 't', IONOSCLOUD_TOKEN: 't' },
])('the live test refuses to run with %j', (env) => {
  expect(() => liveEnvironment(env)).toThrow('To agree, set');
});

test('the live test uses its own token, and no other IONOS variable of the shell', () => {
  const consent = { IONOS_LIVE_TEST: 'create-billed-resources', IONOS_LIVE_TOKEN: 'live' };
  const others = {
    IONOS_TOKEN_FILE: 'other',
    IONOS_API_URL: 'other',
    IONOSCLOUD_ENDPOINT: 'other',
    HOME: '/h',
  };
  expect(liveEnvironment({ ...consent, ...others })).toEqual({
    HOME: '/h',
    IONOSCLOUD_TOKEN: 'live',
    IONOSCLOUD_LOCATION: 'de/txl',
  });
});
