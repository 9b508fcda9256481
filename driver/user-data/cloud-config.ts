import { type Document, parseDocument } from 'yaml';
import { UserDataError } from './error.ts';

export type Mapping = Record<string, unknown>;

const MAX_ALIASES = 1000;

export function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

/** Reads YAML as cloud-init does: version 1.1, where a repeated key replaces the earlier one. */
export function readYaml(text: string, source: string): unknown {
  const document = parseDocument(text, {
    version: '1.1',
    uniqueKeys: false,
    logLevel: 'error',
    prettyErrors: false,
  });
  const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (problem) {
    // The library's message may quote the text; its code does not.
    const line = text.slice(0, problem.pos[0]).split('\n').length;
    const reason = problem.code.toLowerCase().replaceAll('_', ' ');
    throw new UserDataError(`${source} is not valid YAML at line ${line} (${reason})`);
  }
  try {
    return document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch {
    throw new UserDataError(
      `${source} has a YAML alias without an anchor, or more than ${MAX_ALIASES} aliases`,
    );
  }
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
