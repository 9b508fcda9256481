import type { LanId } from '../ids.ts';
import { entity, lanNumber } from './fields.ts';

export interface NewVolume {
  name: string;
  type: string;
  size?: number;
  availabilityZone?: string;
  image?: string;
  imageAlias?: string;
  licenceType?: string;
  imagePassword?: string;
  sshKeys?: string[];
  /** Already in base64. */
  userData?: string;
  bootOrder?: string;
}

export interface NewFirewallRule {
  name: string;
  protocol: string;
  portRangeStart?: number;
  portRangeEnd?: number;
  sourceIp?: string;
  ipVersion?: string;
}

export interface NewNic {
  name: string;
  lan: LanId;
  dhcp: boolean;
  ips?: string[];
  /** Giving a list turns the firewall on; an empty one blocks all that comes in. */
  firewallRules?: NewFirewallRule[];
}

export interface NewServer {
  name: string;
  type: string;
  cores?: number;
  /** In MB. */
  ram?: number;
  cpuFamily?: string;
  availabilityZone?: string;
  templateUuid?: string;
  nicMultiQueue?: boolean;
  volumes: NewVolume[];
  nics: NewNic[];
}

export function serverBody({ volumes, nics, ...properties }: NewServer): object {
  return entity(properties, { volumes: volumes.map((volume) => entity(volume)), nics: nics.map(nicBody) });
}

function nicBody({ firewallRules, lan, ...properties }: NewNic): object {
  return entity(
    { ...properties, lan: lanNumber(lan), firewallActive: firewallRules ? true : undefined },
    { firewallrules: firewallRules?.map((rule) => entity(rule)) },
  );
}

export function secretsOf({ volumes }: NewServer): string[] {
  return volumes.flatMap(({ imagePassword = '', userData = '' }) => [
    imagePassword,
    userData,
    Buffer.from(userData, 'base64').toString().trim(),
  ]);
}
