import { BlockList, isIP } from 'node:net';

/** Takes a host name or an address, with or without the brackets of IPv6. No name is looked up. */
export function isLoopback(host: string): boolean {
  const bare = host.toLowerCase().replace(/^\[|\]$|\.$/g, '');
  if (!isIP(bare)) return bare === 'localhost';
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return loopback.check(bare, isIP(bare) === 4 ? 'ipv4' : 'ipv6');
}
