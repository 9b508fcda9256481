/** From the text of a pool file to plain values that still know their line and column. JSON is read as YAML. */
import { type Document, isAlias, isMap, isNode, isScalar, isSeq } from 'yaml';
import { largerThan } from '../../support/files.ts';
import { positionAt, readYaml, YamlError } from '../../support/yaml.ts';
import { TemplateError } from './error.ts';
import { misreadValues } from './misread.ts';
import type { Path } from './values.ts';

/** No file within the other limits comes near this many tokens. */
export const limits = { bytes: 256 * 1024, depth: 20, values: 10_000, aliases: 100, tokens: 70_000 } as const;

const tooLarge = largerThan(limits.bytes);
const tooDeep = `has more than the limit of ${limits.depth} levels of nesting`;
const tooMany = `has more than the limit of ${limits.values} keys and values`;

export interface Located {
  value: unknown;
  /** `source:line:column` of the value at the path, or of the nearest thing above it that exists. */
  place(path: Path, atKey?: boolean): string;
}

/** Measures a value with its aliases followed, so it also ends a cycle. */
export function limitProblem(root: unknown): string | undefined {
  const pending: [value: unknown, depth: number][] = [[root, 0]];
  let bytes = 0;
  for (const [value, depth] of pending) {
    if (depth > limits.depth) return tooDeep;
    if (typeof value === 'string') bytes += Buffer.byteLength(value);
    if (bytes > limits.bytes) return tooLarge;
    if (typeof value !== 'object' || value === null) continue;
    for (const child of Object.values(value)) {
      if (pending.push([child, depth + 1]) > limits.values) return tooMany;
    }
  }
  return undefined;
}

function offsetOf(document: Document, path: Path, atKey: boolean): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const [index, step] of path.entries()) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const showValue = !pair || (isScalar(node) && !(atKey && index === path.length - 1));
    const shown = showValue ? node : pair.key;
    if (isNode(shown)) offset = shown.range?.[0] ?? offset;
  }
  return offset;
}

export function readDocuments(saved: string, source: string): Located[] {
  if (Buffer.byteLength(saved) > limits.bytes) throw new TemplateError([`${source}: the file ${tooLarge}`]);
  const text = saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const at = (offset: number): string => {
    const { line, column } = positionAt(text, offset);
    return `${source}:${line}:${column}`;
  };
  const located: Located[] = [];
  try {
    for (const { document, value } of readYaml(text, 'text', limits)) {
      const excess = limitProblem(value);
      if (excess)
        throw new YamlError(`${excess} with its aliases followed`, text, offsetOf(document, [], false));
      const misread = misreadValues(document, text);
      if (misread.length > 0)
        throw new TemplateError(misread.map(([offset, why]) => `${at(offset)}: ${why}`));
      if (value !== null)
        located.push({ value, place: (path, atKey = false) => at(offsetOf(document, path, atKey)) });
    }
  } catch (error) {
    throw error instanceof YamlError
      ? new TemplateError([`${at(error.offset)}: the file ${error.problem}`])
      : error;
  }
  return located;
}
