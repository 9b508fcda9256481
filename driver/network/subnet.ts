/** IPv4 arithmetic. A subnet is written as `10.7.2.0/23`; a bare address stands for itself alone. */

const toNumber = (address: string): number =>
  address.split('.').reduce((sum, part) => sum * 256 + Number(part), 0);

const toAddress = (value: number): string => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join('.');

export const withoutPrefix = (address: string): string => address.replace(/\/.*/, '');

function rangeOf(subnet: string): { first: number; size: number; bits: number } {
  const [address = '', bits = '32'] = subnet.split('/');
  const size = 2 ** (32 - Number(bits));
  return { first: Math.floor(toNumber(address) / size) * size, size, bits: Number(bits) };
}

export function contains(subnet: string, address: string): boolean {
  const { first, size } = rangeOf(subnet);
  const offset = toNumber(withoutPrefix(address)) - first;
  return offset >= 0 && offset < size;
}

/** The LAN's block, which covers every address that DHCP gives. For a fixed address outside it, its /24. */
export function subnetOf(address: string, lanBlock: string | undefined): string {
  return lanBlock && contains(lanBlock, address) ? lanBlock : `${address.replace(/\.\d+$/, '.0')}/24`;
}

/** The subnet's lowest host address that is not taken, with the subnet's prefix length. */
export function firstFreeHost(subnet: string, taken: readonly string[]): string {
  const { first, bits } = rangeOf(subnet);
  let host = first + 1;
  while (taken.includes(toAddress(host))) host++;
  return `${toAddress(host)}/${bits}`;
}
