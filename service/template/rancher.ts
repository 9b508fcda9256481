/** Rancher's exports: an RKE1 `nodeTemplate`, and an RKE2 or K3s `IonoscloudConfig`. */
import { isMapping, type Path } from './values.ts';

export interface RancherExport {
  name: string;
  /** The driver's options, and where they are within the export. Undefined when it is for another driver. */
  fields: Record<string, unknown> | undefined;
  path: Path;
}

/** What Kubernetes and Rancher's API put beside the options. */
const envelope = ['apiVersion', 'kind', 'metadata', 'status', 'id', 'type', 'links', 'actions', 'common'];

const optionsOf = (object: Record<string, unknown>): Record<string, unknown> =>
  Object.fromEntries(Object.entries(object).filter(([key]) => !envelope.includes(key)));

export function readExport(value: unknown): RancherExport | undefined {
  if (!isMapping(value)) return undefined;
  const { kind, type, metadata, spec, ionoscloudConfig } = value;
  const names = [isMapping(spec) && spec.displayName, value.name, isMapping(metadata) && metadata.name];
  const name = names.find((candidate) => typeof candidate === 'string') ?? '';
  if (ionoscloudConfig !== undefined || type === 'nodeTemplate' || kind === 'NodeTemplate') {
    return {
      name,
      fields: isMapping(ionoscloudConfig) ? optionsOf(ionoscloudConfig) : undefined,
      path: ['ionoscloudConfig'],
    };
  }
  if (kind !== 'IonoscloudConfig' && !String(value.apiVersion).startsWith('rke-machine-config.'))
    return undefined;
  return { name, fields: kind === 'IonoscloudConfig' ? optionsOf(value) : undefined, path: [] };
}

/** The members of a list of pools, of `kubectl get -o json` or of a collection of Rancher's API. */
export function membersOf(value: unknown): [member: unknown, path: Path][] {
  if (Array.isArray(value)) return value.map((member, index) => [member, [index]]);
  if (!isMapping(value)) return [[value, []]];
  const key = String(value.kind).endsWith('List')
    ? 'items'
    : value.type === 'collection'
      ? 'data'
      : undefined;
  const members = key && value[key];
  return key && Array.isArray(members)
    ? members.map((member, index) => [member, [key, index]])
    : [[value, []]];
}

/** Rancher's names may hold capitals, spaces and dots. */
export function poolNameFor(exported: string, longest: number): string {
  const words =
    exported
      .normalize('NFKD')
      .replace(/\p{M}/gu, '')
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  return words.join('-').slice(0, longest).replace(/-$/, '');
}
