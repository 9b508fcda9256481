import { type Document, parseDocument } from 'yaml';
import { UserDataError } from './error.ts';
import { readYaml } from './yaml.ts';

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Gives undefined for a cloud-config that holds only comments. */
export function readCloudConfig(text: string, source: string): Mapping | undefined {
  const config = readYaml(text, source);
  if (config === null) return undefined;
  if (!isMapping(config))
    throw new UserDataError(`${source} must be a YAML mapping, with lines like "key: value"`);
  return config;
}

/** Opens a cloud-config for additions. The failsafe schema interprets no scalar, so `0644` is written back as is. */
export function editCloudConfig(text: string, source: string): Document {
  readCloudConfig(text, source);
  return parseDocument(text.replace(/^#cloud-config.*/, ''), {
    schema: 'failsafe',
    uniqueKeys: false,
    logLevel: 'error',
  });
}
