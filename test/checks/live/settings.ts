const consent = 'create-billed-resources';

type Environment = Record<string, string | undefined>;

/** Without the usual IONOS variables, so that a token lying in a shell can never start the test or be used by it. */
export function liveEnvironment(env: Environment): Environment {
  const token = env.IONOS_LIVE_TOKEN?.trim();
  if (env.IONOS_LIVE_TEST !== consent || !token) {
    throw new Error(
      'This test makes datacenters, four small servers, NAT gateways and addresses in a real account, and deletes them.\n' +
        `To agree, set IONOS_LIVE_TEST=${consent} and IONOS_LIVE_TOKEN. Nothing was contacted.`,
    );
  }
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !/^IONOS(CLOUD)?_/.test(name))),
    IONOSCLOUD_TOKEN: token,
    IONOSCLOUD_ENDPOINT: env.IONOS_LIVE_ENDPOINT,
    IONOSCLOUD_CONTRACT_NUMBER: env.IONOS_LIVE_CONTRACT_NUMBER,
    IONOSCLOUD_LOCATION: env.IONOS_LIVE_LOCATION?.trim() || 'de/txl',
    IONOS_DOCTOR_SECOND_TOKEN: env.IONOS_DOCTOR_SECOND_TOKEN,
  };
}
