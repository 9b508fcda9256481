import { z } from 'zod';

type IdSchema<Brand extends string> = z.ZodType<string & z.$brand<Brand>, string>;

// Any hexadecimal UUID passes: IONOS's older ids do not all carry a valid version digit.
const uuid = z
  .string()
  .regex(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i, 'must be a UUID')
  .toLowerCase();

export const datacenterId: IdSchema<'DatacenterId'> = uuid.brand<'DatacenterId'>();
export type DatacenterId = z.output<typeof datacenterId>;

export const serverId: IdSchema<'ServerId'> = uuid.brand<'ServerId'>();
export type ServerId = z.output<typeof serverId>;

export const volumeId: IdSchema<'VolumeId'> = uuid.brand<'VolumeId'>();
export type VolumeId = z.output<typeof volumeId>;

export const nicId: IdSchema<'NicId'> = uuid.brand<'NicId'>();
export type NicId = z.output<typeof nicId>;

export const ipBlockId: IdSchema<'IpBlockId'> = uuid.brand<'IpBlockId'>();
export type IpBlockId = z.output<typeof ipBlockId>;

export const natGatewayId: IdSchema<'NatGatewayId'> = uuid.brand<'NatGatewayId'>();
export type NatGatewayId = z.output<typeof natGatewayId>;

export const securityGroupId: IdSchema<'SecurityGroupId'> = uuid.brand<'SecurityGroupId'>();
export type SecurityGroupId = z.output<typeof securityGroupId>;

export const requestId: IdSchema<'RequestId'> = uuid.brand<'RequestId'>();
export type RequestId = z.output<typeof requestId>;

export const imageId: IdSchema<'ImageId'> = uuid.brand<'ImageId'>();
export type ImageId = z.output<typeof imageId>;

export const templateId: IdSchema<'TemplateId'> = uuid.brand<'TemplateId'>();
export type TemplateId = z.output<typeof templateId>;

/** Unique only within a datacenter, and given out again after a delete. */
export const lanId: IdSchema<'LanId'> = z
  .string()
  .regex(/^\d{1,10}$/, 'must be a LAN number')
  .brand<'LanId'>();
export type LanId = z.output<typeof lanId>;
