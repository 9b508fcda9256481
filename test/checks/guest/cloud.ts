/** A sandbox whose one server is a real guest, made of what the API was sent. */
import { BlockList } from 'node:net';
import { expect, onTestFinished } from 'vitest';
import { startSandbox } from '../../../sandbox/index.ts';
import { built } from '../../helpers/built.ts';
import { launch, scratch } from '../../helpers/cli.ts';
import { bootGuest, type Network } from './qemu.ts';

/** The fixed address of a machine behind a gateway. The sandbox's own are in 127.0.0.0/8, which a NIC cannot have. */
export const lanAddress = '10.7.0.5';

/** Written apart from the driver's own check, so that it cannot share a mistake with it. */
function admits(
  { protocol, portRangeStart, portRangeEnd, sourceIp, ipVersion }: Record<string, unknown>,
  port: number,
) {
  const [network, prefix = '32'] = String(sourceIp ?? '0.0.0.0/0').split('/');
  if (ipVersion === 'IPv6' || network.includes(':') || (protocol !== 'TCP' && protocol !== 'ANY'))
    return false;
  const senders = new BlockList();
  senders.addSubnet(network, Number(prefix));
  return (
    senders.check('127.0.0.1') && Number(portRangeStart ?? 1) <= port && port <= Number(portRangeEnd ?? 65535)
  );
}

export async function startCloud() {
  const { cloud, endpoint, token, close } = await startSandbox({ guests: false });
  onTestFinished(close);
  const home = scratch();
  const env = { HOME: home, IONOSCLOUD_ENDPOINT: endpoint, IONOSCLOUD_TOKEN: token };
  const { bundle } = await built();
  const nic = () => cloud.resources('nic')[0].properties;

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

    /** QEMU's options that lead to the guest's ports, for those alone that the NIC's firewall admits from loopback. */
    forward({ addresses: [address] }, ports: { port: number; listenOn?: number; guestPort?: number }[]) {
      const rules = cloud.resources('firewall-rule').map(({ properties }) => properties);
      const isAdmitted = (port: number) => !nic().firewallActive || rules.some((rule) => admits(rule, port));
      return ports
        .filter(({ port }) => isAdmitted(port))
        .map(
          ({ port, listenOn = port, guestPort = port }) => `hostfwd=tcp:${address}:${listenOn}-:${guestPort}`,
        );
    },

    /** QEMU's DHCP server cannot be turned off, so a guest whose NIC has no DHCP is told not to ask. */
    boot({ id, userData, sshKeys }, network: Network) {
      const config = nic().dhcp
        ? undefined
        : { version: 2, ethernets: { eth0: { dhcp4: false, optional: true } } };
      return bootGuest({
        id,
        sshKeys,
        userData: Buffer.from(userData, 'base64'),
        network: { config, ...network },
      });
    },
  };
}
