/** The keys in which two templates differ, for a person to review. */
import { defaultOptions } from '../../../../driver/internal.ts';
import { hiddenOptions, placeholderFor } from '../../../template/hidden.ts';
import type { PoolTemplate } from '../../../template/index.ts';
import { isMapping } from '../../../template/values.ts';
import { canonical, makesSameNodes } from '../../model/revision.ts';
import type { Change } from '../../model/views.ts';

type Mapping = Record<string, unknown>;

/** User data may hold secrets, and a plan reaches logs and CI output. */
const hidden = hiddenOptions.map((option) => `machine.${option}`);

function differingPaths(before: unknown, after: unknown, path: string[] = []): string[][] {
  if (canonical(before) === canonical(after)) return [];
  const [old, wanted] = [before ?? {}, after ?? {}];
  const keys =
    isMapping(old) && isMapping(wanted) ? [...new Set([...Object.keys(wanted), ...Object.keys(old)])] : [];
  if (keys.length === 0) return [path];
  return keys.flatMap((key) =>
    differingPaths((old as Mapping)[key], (wanted as Mapping)[key], [...path, key]),
  );
}

function valueAt(root: unknown, path: string[]): unknown {
  return path.reduce((value, key) => (isMapping(value) ? value[key] : undefined), root);
}

function shownValue(field: string, value: unknown): unknown {
  return hidden.includes(field) && typeof value === 'string' && value ? placeholderFor(value) : value;
}

function wordsFor(value: unknown): string {
  if (value === undefined || value === '') return '(none)';
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Whether this one key, changed alone, would outdate a node. */
function outdates(before: PoolTemplate, after: PoolTemplate, [block, key]: string[]): boolean {
  if (block === 'zones')
    return Boolean(after.zones && (before.zones ?? ['']).some((zone) => !after.zones?.includes(zone)));
  if ((block !== 'machine' && block !== 'join') || !key) return false;
  return !makesSameNodes(before, {
    ...before,
    [block]: { ...before[block], [key]: valueAt(after, [block, key]) },
  });
}

export function difference(before: PoolTemplate, after: PoolTemplate): Change[] {
  const [old, wanted] = [before, after].map((template) => ({
    ...template,
    machine: { ...defaultOptions, ...template.machine },
  }));
  return differingPaths(old, wanted).map((path) => {
    const field = path.join('.');
    const [from, to] = [old, wanted].map((template) => shownValue(field, valueAt(template, path)));
    const isOutdating = outdates(before, after, path);
    const detail = `${field} ${wordsFor(from)} to ${wordsFor(to)}${isOutdating ? ' (outdates nodes)' : ''}`;
    return { action: 'update', detail, field, from, to, outdates: isOutdating };
  });
}
