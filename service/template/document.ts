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
  type YAMLError,
} from 'yaml';
import { messageOf } from '../../support/errors.ts';
import { expandedSize, withoutStackTraces } from '../../support/yaml.ts';
import { TemplateError } from './error.ts';
import type { Path } from './values.ts';

export const limits = { bytes: 256 * 1024, depth: 20, values: 10_000, aliases: 100 } as const;

export const tooLarge = `is larger than the limit of ${limits.bytes / 1024} KiB`;
export const notUtf8 = 'is not UTF-8 text; save it as UTF-8';
const tooDeep = `is nested deeper than the limit of ${limits.depth} levels`;
const tooMany = `has more than the limit of ${limits.values} keys and values`;

/** No file within the limits comes near this many marks, such as commas and tags, or keys and values before merging. */
const mostPieces = 5 * limits.values;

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
  const counts = { values: 0, aliases: 0, pieces: 0 };
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // The composer puts a stray token among its document's errors, so nothing after it is needed.
      if (token.type === 'error') return;
    }
    const type = CST.tokenType(lexeme) ?? '';
    if (/scalar$|-start$|^seq-item-ind$/.test(type)) counts.values++;
    if (type === 'alias') counts.aliases++;
    if (!['', 'space', 'newline', 'comment'].includes(type)) counts.pieces++;
    const problem =
      (parser.stack.length > limits.depth + 2 && tooDeep) ||
      ((counts.values > limits.values || counts.pieces > mostPieces) && tooMany) ||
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

/** What pasting leaves in a line, and for which the library's message names only a consequence. */
const pastedFaults: [RegExp, string][] = [
  [/^\s*```/, 'this line is a Markdown fence; remove it'],
  [/^\s*\/[/*]/, 'a comment must start with #'],
  [/^ *\u00A0|[:-]\u00A0/, 'this line has a no-break space; type an ordinary one in its place'],
];

function syntaxProblem({ message, pos: [offset] }: YAMLError, text: string): string {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  return pastedFaults.find(([pattern]) => pattern.test(line))?.[1] ?? message;
}

function plainValue(document: Document, text: string, at: (offset: number) => string): unknown {
  const refusal = (message: string, offset = offsetOf(document, [], false)): TemplateError =>
    new TemplateError([`${at(offset)}: ${message}`]);
  const error = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (error) throw refusal(syntaxProblem(error, text), error.pos[0]);
  const { size, brokenAlias } = expandedSize(document);
  if (brokenAlias)
    throw refusal('this alias has no anchor above it, or is inside its own', brokenAlias.range?.[0]);
  if (size > mostPieces) throw refusal(`with its aliases followed, the file ${tooMany}`);
  let value: unknown;
  try {
    value = document.toJS({ maxAliasCount: -1 });
  } catch (cause) {
    throw refusal(messageOf(cause));
  }
  const problem = limitProblem(value);
  if (problem) throw refusal(`with its aliases followed, the file ${problem}`);
  return value;
}

export function readDocuments(saved: string, source: string): Located[] {
  if (Buffer.byteLength(saved) > limits.bytes) throw new TemplateError([`${source}: the file ${tooLarge}`]);
  if (/[\0\uFFFD]/.test(saved)) throw new TemplateError([`${source}: the file ${notUtf8}`]);
  const text = saved.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  const lines = new LineCounter();
  const at = (offset: number): string => {
    const { line, col } = lines.linePos(offset);
    return `${source}:${line}:${col}`;
  };
  // Every scalar stays text until its field says what it is, so a label of 1.10 does not become 1.1.
  const composer = new Composer({ schema: 'failsafe', customTags: ['null'], merge: true, logLevel: 'error' });
  const located: Located[] = [];
  // One document at a time, so that the first fault ends the work and empty documents are not kept.
  withoutStackTraces(() => {
    for (const document of composer.compose(tokensWithinLimits(text, lines, at), true)) {
      const value = plainValue(document, text, at);
      if (value !== null)
        located.push({ value, place: (path, atKey = false) => at(offsetOf(document, path, atKey)) });
    }
  });
  return located;
}
