/** A /23, as on a real private LAN. The first few hosts are left to gateways. */
const subnetSize = 512;
const firstHost = 11;
export const hostsPerSubnet = 490;

/** Subnets of 127.0.0.0/8, leaving out 127.0.x.x, where the system has its own services, and 127.255.x.x. */
const firstSubnet = 128;
const subnets = 254 * 128;

export interface AddressState {
  lastSubnet: number;
  publicSubnet: string;
  publicHosts: number;
  lastIpv6: number;
}

export function hostIn(subnet: string, index: number): string {
  const [, second, third] = subnet.split('.');
  const host = firstHost + index;
  // Skips .255 and .0, which some tools refuse.
  const offset = host < 255 ? host : host + 2;
  return `127.${second}.${Number(third) + (offset >> 8)}.${offset & 255}`;
}

/** Hands out loopback addresses, unique across the whole sandbox, since guests are told apart by them. */
export class Addresses {
  readonly distinct: boolean;
  state: AddressState;

  constructor(distinct: boolean, start: number) {
    this.distinct = distinct;
    this.state = {
      lastSubnet: start % subnets,
      publicSubnet: '',
      publicHosts: hostsPerSubnet,
      lastIpv6: 0,
    };
  }

  subnet(): string {
    this.state.lastSubnet = (this.state.lastSubnet + 1) % subnets;
    const base = (firstSubnet + this.state.lastSubnet) * subnetSize;
    return `127.${base >> 16}.${(base >> 8) & 255}.0/23`;
  }

  publicAddress(): string {
    if (!this.distinct) return '127.0.0.1';
    if (this.state.publicHosts === hostsPerSubnet) {
      this.state.publicSubnet = this.subnet();
      this.state.publicHosts = 0;
    }
    return hostIn(this.state.publicSubnet, this.state.publicHosts++);
  }

  /** One more 16-bit group of an IPv6 prefix. */
  ipv6Group(): string {
    this.state.lastIpv6 = (this.state.lastIpv6 % 0xffff) + 1;
    return this.state.lastIpv6.toString(16);
  }
}
