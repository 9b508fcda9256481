/** A sandbox whose one server is a real guest, made of what the API was sent. */
import { expect, onTestFinished } from 'vitest';
import { startSandbox } from '../../sandbox/index.ts';
import { launch, scratch } from '../cli/support.ts';
import { built } from '../support/built.ts';
import { bootGuest, type Network } from './qemu.ts';

/** The fixed address of a machine behind a gateway. The sandbox's own are in 127.0.0.0/8, which a NIC cannot have. */
export const lanAddress = '10.7.0.5';

export async function startCloud() {
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  onTestFinished(close);
  const home = scratch();
  const env = { HOME: home, IONOSCLOUD_ENDPOINT: endpoint, IONOSCLOUD_TOKEN: token };
  const { bundle } = await built();

  return {
    cloud,
    endpoint,
    token,
    home,

    /** Starts `ionos-machine` as a process. */
    ionosMachine: (args: string[], variables = {}) =>
      launch(process.execPath, [bundle, ...args], { ...env, ...variables }),

    /** Waits for the server to be built. */
    async server() {
      await expect.poll(() => cloud.guests()).toHaveLength(1);
      return cloud.guests()[0];
    },

    /** Waits for the NAT gateway, and gives its address in the machine's /24. */
    async gatewayAddress() {
      await expect.poll(() => cloud.resources('natgateway')).toHaveLength(1);
      const [{ gatewayIps }] = cloud.resources('natgateway')[0].properties.lans;
      const addresses = gatewayIps.map((address) => address.replace(/\/\d+$/, ''));
      const onLan = addresses.find((address) => address.startsWith(lanAddress.replace(/\d+$/, '')));
      expect(onLan, `the gateway's address on the LAN, among ${addresses}`).toBeDefined();
      return onLan;
    },

    boot: ({ id, userData }, network: Network) =>
      bootGuest({ id, userData: Buffer.from(userData, 'base64'), network }),
  };
}
