import * as z from 'zod';
import { hasKind } from '../errors.ts';
import type { DatacenterId, IpBlockId, ServerId, VolumeId } from '../ids.ts';
import { datacenterPath, ipBlockPath, segment, serverPath, volumePath } from '../paths.ts';
import type { Api } from '../transport/api.ts';
import { jsonOrNothing, text } from './fields.ts';

export type LabelTarget =
  | { kind: 'datacenter'; id: DatacenterId }
  | { kind: 'server'; datacenterId: DatacenterId; id: ServerId }
  | { kind: 'volume'; datacenterId: DatacenterId; id: VolumeId }
  | { kind: 'ipBlock'; id: IpBlockId };

export interface Label {
  key: string;
  value: string;
}

export interface ResourceLabel extends Label {
  resourceType: string;
  resourceId: string;
}

export interface Labels {
  list(target: LabelTarget): Promise<Label[]>;
  /** Across the contract. `key` matches substrings. */
  listAll(options?: { key?: string }): Promise<ResourceLabel[]>;
  /** Adds the label or replaces its value. Repeatable. */
  set(target: LabelTarget, key: string, value: string): Promise<void>;
  /** Succeeds also when the label, or its resource, is not there. */
  remove(target: LabelTarget, key: string): Promise<void>;
}

const mostPosts = 4;

const pair = z.object({ key: z.string(), value: text });
const label = z.object({ properties: pair }).transform(({ properties }) => properties);
const resourceLabel = z
  .object({ properties: pair.extend({ resourceType: text, resourceId: text }) })
  .transform(({ properties }) => properties);

function labelsPath(target: LabelTarget): string {
  switch (target.kind) {
    case 'datacenter':
      return `${datacenterPath(target.id)}/labels`;
    case 'server':
      return `${serverPath(target.datacenterId, target.id)}/labels`;
    case 'volume':
      return `${volumePath(target.datacenterId, target.id)}/labels`;
    case 'ipBlock':
      return `${ipBlockPath(target.id)}/labels`;
  }
}

const labelPath = (target: LabelTarget, key: string): string =>
  `${labelsPath(target)}/${segment(key, 'label key')}`;

async function set(api: Api, target: LabelTarget, key: string, value: string): Promise<void> {
  const path = labelPath(target, key);
  const write = (method: 'POST' | 'PUT', to: string): Promise<unknown> =>
    api.write(method, to, { properties: { key, value } }, ({ json }) => label.parse(json));

  for (let posts = 1; ; posts++) {
    try {
      await write('POST', labelsPath(target));
      return;
    } catch (error) {
      // The status for a duplicate key is not documented, so any refusal is worth a look.
      if (!hasKind(error, 'refused', 'unknown-outcome')) throw error;
      const existing = await api.get(path, 0, label);
      if (existing?.value === value) return;
      if (existing) {
        await write('PUT', path);
        return;
      }
      // Posting again cannot make two labels. A refusal gets one more try, as the duplicate may just have gone.
      if (posts >= (error.kind === 'refused' ? 2 : mostPosts)) throw error;
    }
  }
}

async function remove(api: Api, target: LabelTarget, key: string): Promise<void> {
  const path = labelPath(target, key);
  try {
    await api.write('DELETE', path, undefined, ({ json }) => jsonOrNothing.parse(json));
  } catch (error) {
    if (hasKind(error, 'absent')) return;
    if (!hasKind(error, 'refused', 'unknown-outcome') || (await api.get(path, 0, label))) throw error;
  }
}

export const labels = (api: Api): Labels => ({
  list: async (target) => api.listUnpaged(labelsPath(target), { depth: 1 }, label),
  async listAll({ key = '' } = {}) {
    const all = await api.listUnpaged('/labels', { depth: 1, 'filter.key': key }, resourceLabel);
    return all.filter((found) => found.key.toLowerCase().includes(key.toLowerCase()));
  },
  set: (target, key, value) => set(api, target, key, value),
  remove: (target, key) => remove(api, target, key),
});
