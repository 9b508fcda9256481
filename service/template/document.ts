/** From the text of a pool file to plain values that still know their line and column. JSON is read as YAML. */
import {
  Composer,
  CST,
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
} from 'yaml';
import { messageOf } from '../../support/errors.ts';
import { TemplateError } from './error.ts';
import type { Path } from './values.ts';

export const limits = { bytes: 256 * 1024, depth: 20, values: 10_000, aliases: 100 } as const;

export const tooLarge = `is larger than the limit of ${limits.bytes / 1024} KiB`;
const tooDeep = `is nested deeper than the limit of ${limits.depth} levels`;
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

/** Counts while parsing: composing recurses, and compares each key with every other. */
function* tokensWithinLimits(
  text: string,
  lines: LineCounter,
  at: (offset: number) => string,
): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  const counts = { values: 0, aliases: 0 };
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    const type = CST.tokenType(lexeme) ?? '';
    if (/scalar$|-start$|^seq-item-ind$/.test(type)) counts.values++;
    if (type === 'alias') counts.aliases++;
    const problem =
      (parser.stack.length > limits.depth + 2 && tooDeep) ||
      (counts.values > limits.values && tooMany) ||
      (counts.aliases > limits.aliases && `has more than the limit of ${limits.aliases} aliases`);
    if (problem) throw new TemplateError([`${at(parser.offset)}: the file ${problem}`]);
  }
  yield* parser.end();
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
  if (/[\0\uFFFD]/.test(saved))
    throw new TemplateError([`${source}: the file is not UTF-8 text; save it as UTF-8`]);
  const text = saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const lines = new LineCounter();
  const at = (offset: number): string => {
    const { line, col } = lines.linePos(offset);
    return `${source}:${line}:${col}`;
  };
  // Every scalar stays text until its field says what it is, so a label of 1.10 does not become 1.1.
  const composer = new Composer({ schema: 'failsafe', customTags: ['null'], merge: true, logLevel: 'error' });
  return [...composer.compose(tokensWithinLimits(text, lines, at))].flatMap((document) => {
    const [error] = [
      ...document.errors,
      ...document.warnings.filter(({ code }) => code === 'TAG_RESOLVE_FAILED'),
    ];
    if (error) throw new TemplateError([`${at(error.pos[0])}: ${error.message}`]);
    const place = (path: Path, atKey = false): string => at(offsetOf(document, path, atKey));
    let value: unknown;
    try {
      value = document.toJS({ maxAliasCount: limits.values });
    } catch (cause) {
      throw new TemplateError([`${place([])}: ${messageOf(cause)}`]);
    }
    const problem = limitProblem(value);
    if (problem) throw new TemplateError([`${place([])}: with its aliases followed, the file ${problem}`]);
    return value === null ? [] : [{ value, place }];
  });
}
