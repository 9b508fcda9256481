import type { Document } from 'yaml';
import { readYaml, YamlError } from '../../support/yaml.ts';
import { UserDataError } from './error.ts';

export type Mapping = Record<string, unknown>;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Reads YAML as cloud-init does, which takes one document only. */
export function readUserYaml(text: string, source: string): unknown {
  try {
    const [first, second] = readYaml(text, 'cloudInit');
    if (second) throw new YamlError('has a second YAML document', text, second.document.range?.[0] ?? 0);
    return first?.value;
  } catch (error) {
    throw error instanceof YamlError ? new UserDataError(`${source} ${error.message}`) : error;
  }
}

/** Gives undefined for a cloud-config that holds only comments. */
export function readCloudConfig(text: string, source: string): Mapping | undefined {
  const config = readUserYaml(text, source);
  if (config === null) return undefined;
  if (!isMapping(config))
    throw new UserDataError(`${source} must be a YAML mapping, with lines like "key: value"`);
  return config;
}

/** Opens a cloud-config for additions. */
export function editCloudConfig(text: string, source: string): Document {
  readCloudConfig(text, source);
  const [first] = readYaml(text.replace(/^#cloud-config.*/, ''), 'verbatim');
  return first?.document as Document;
}
