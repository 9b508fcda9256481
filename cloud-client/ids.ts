import * as z from 'zod';

type IdSchema<Brand extends string> = z.ZodType<string & z.$brand<Brand>, string>;

/** zod's own `.brand()` is lost when the schema is passed as a `ZodType`. */
const branded = <Brand extends string>(schema: z.ZodType<string, string>): IdSchema<Brand> =>
  schema as IdSchema<Brand>;

// Any hexadecimal UUID passes, since IONOS promises no particular version.
const uuid = z
  .string()
  .regex(/^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i, 'must be a UUID')
  .toLowerCase();

export const datacenterId: IdSchema<'DatacenterId'> = branded(uuid);
export type DatacenterId = z.output<typeof datacenterId>;

export const serverId: IdSchema<'ServerId'> = branded(uuid);
export type ServerId = z.output<typeof serverId>;

export const volumeId: IdSchema<'VolumeId'> = branded(uuid);
export type VolumeId = z.output<typeof volumeId>;

export const nicId: IdSchema<'NicId'> = branded(uuid);
export type NicId = z.output<typeof nicId>;

export const ipBlockId: IdSchema<'IpBlockId'> = branded(uuid);
export type IpBlockId = z.output<typeof ipBlockId>;

export const natGatewayId: IdSchema<'NatGatewayId'> = branded(uuid);
export type NatGatewayId = z.output<typeof natGatewayId>;

export const natRuleId: IdSchema<'NatRuleId'> = branded(uuid);
export type NatRuleId = z.output<typeof natRuleId>;

export const securityGroupId: IdSchema<'SecurityGroupId'> = branded(uuid);
export type SecurityGroupId = z.output<typeof securityGroupId>;

export const requestId: IdSchema<'RequestId'> = branded(uuid);
export type RequestId = z.output<typeof requestId>;

export const imageId: IdSchema<'ImageId'> = branded(uuid);
export type ImageId = z.output<typeof imageId>;

export const templateId: IdSchema<'TemplateId'> = branded(uuid);
export type TemplateId = z.output<typeof templateId>;

/** Unique only within a datacenter, and given out again after a delete. */
export const lanId: IdSchema<'LanId'> = branded(z.string().regex(/^\d{1,10}$/, 'must be a LAN number'));
export type LanId = z.output<typeof lanId>;
