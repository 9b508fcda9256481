const consent = 'create-billed-resources';

/** The usual credential variables are not read, so that a token lying in a shell can never start this. */
export function liveSettings(env: Record<string, string | undefined>) {
  const token = env.IONOS_LIVE_TOKEN?.trim();
  if (env.IONOS_LIVE_TEST !== consent || !token) {
    throw new Error(
      'This test makes a datacenter, a small server, a NAT gateway and two addresses in a real account, and deletes them.\n' +
        `To agree, set IONOS_LIVE_TEST=${consent} and IONOS_LIVE_TOKEN. Nothing was contacted.`,
    );
  }
  return {
    credentials: [{ token }],
    endpoint: env.IONOS_LIVE_ENDPOINT,
    contractNumber: env.IONOS_LIVE_CONTRACT_NUMBER,
    location: env.IONOS_LIVE_LOCATION?.trim().toLowerCase() || 'de/txl',
  };
}
