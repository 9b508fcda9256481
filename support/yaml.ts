/** Reads the YAML that users bring, within limits that bound the work, and with errors that never quote it. */
import {
  type Alias,
  Composer,
  CST,
  type Document,
  isAlias,
  isCollection,
  isNode,
  isPair,
  Lexer,
  Parser,
  type YAMLError,
} from 'yaml';

/** Each program that shares a file with us reads YAML in its own way. */
const dialects = {
  /** Every scalar stays text until its field says what it is, so 1.10 does not become 1.1, nor 0123 a number. */
  text: { schema: 'failsafe', customTags: ['null'], merge: true },
  /** `yes` is true, and a repeated key replaces the earlier one. */
  cloudInit: { version: '1.1', uniqueKeys: false },
  /** The same, but a date or a time is text. */
  kubectl: {
    version: '1.1',
    uniqueKeys: false,
    customTags: (tags) =>
      tags.filter(
        (tag) => typeof tag === 'string' || !(tag.format === 'TIME' || tag.tag.endsWith('timestamp')),
      ),
  },
  /** For a document that is written out again, so that `0644` and `~` stay as they are. */
  verbatim: { schema: 'failsafe', uniqueKeys: false },
} satisfies Record<string, ConstructorParameters<typeof Composer>[0]>;

const defaultLimits = { depth: 64, tokens: 100_000, values: 100_000, aliases: 1000 };

/** `tokens` counts spaces and line ends too. It also bounds the keys and values that the aliases stand for. */
export type YamlLimits = Record<keyof typeof defaultLimits, number>;

export function positionAt(text: string, offset: number): { line: number; column: number } {
  let line = 1;
  for (let at = text.indexOf('\n'); at !== -1 && at < offset; at = text.indexOf('\n', at + 1)) line++;
  return { line, column: offset - text.slice(0, offset).lastIndexOf('\n') };
}

/** Its `problem` is in words that follow the file's name, and so is its message, which adds the line. */
export class YamlError extends Error {
  readonly problem: string;
  readonly offset: number;

  constructor(problem: string, text: string, offset: number) {
    super(`${problem}, at line ${positionAt(text, offset).line}`);
    this.problem = problem;
    this.offset = offset;
  }
}

/** Counts while parsing, since composing recurses and may compare each key with every other. */
function* tokensWithin(limits: YamlLimits, text: string): Generator<CST.Token> {
  const parser = new Parser();
  const counts = { tokens: 0, values: 0, aliases: 0 };
  let previous = '';
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      // The composer puts a stray token among its document's errors, so nothing after it is needed.
      if (token.type === 'error') return;
    }
    // The lexer announces a scalar, whose text may then look like any other token.
    const type = previous === CST.SCALAR ? undefined : CST.tokenType(lexeme);
    previous = lexeme;
    if (!type) continue;
    counts.tokens++;
    if (/scalar$|-start$|^seq-item-ind$/.test(type)) counts.values++;
    if (type === 'alias') counts.aliases++;
    const excess =
      (parser.stack.filter(CST.isCollection).length > limits.depth && `${limits.depth} levels of nesting`) ||
      (counts.tokens > limits.tokens && `${limits.tokens} YAML tokens`) ||
      (counts.values > limits.values && `${limits.values} keys and values`) ||
      (counts.aliases > limits.aliases && `${limits.aliases} aliases`);
    if (excess) throw new YamlError(`has more than the limit of ${excess}`, text, parser.offset);
  }
  yield* parser.end();
}

/**
 * How many keys and values the document stands for with its aliases followed, and its first alias that has no anchor
 * or is inside its own. Each alias is followed once. The library's own guard walks the whole document again for each,
 * and lets merges of empty mappings multiply without end.
 */
function expandedSize(document: Document): { size: number; brokenAlias?: Alias } {
  const sizes = new Map<string, number>();
  let brokenAlias: Alias | undefined;
  function sizeOf(node: unknown): number {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!isNode(node)) return 0;
    if (isAlias(node)) {
      if (!sizes.has(node.source)) brokenAlias ??= node;
      return sizes.get(node.source) ?? 1;
    }
    if (node.anchor) sizes.delete(node.anchor);
    const items: unknown[] = isCollection(node) ? node.items : [];
    const size = items.reduce((sum: number, item) => sum + sizeOf(item), 1);
    if (node.anchor && !sizes.has(node.anchor)) sizes.set(node.anchor, size);
    return size;
  }
  const size = sizeOf(document.contents);
  return { size, brokenAlias };
}

/** The library makes an Error for every fault in the text, and their traces cost far more than the parsing. */
function withoutStackTraces<Value>(work: () => Value): Value {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** What pasting leaves in a line, and for which the library's message names only a consequence. */
const pastedFaults: [RegExp, string][] = [
  [/^\s*```/, 'a Markdown fence; remove it'],
  [/^\s*\/[/*]/, 'a comment must start with #'],
  [/^ *\u00A0|[:-]\u00A0/, 'a no-break space; type an ordinary one in its place'],
  [/^ *[\u2010-\u2015\u2212•] /, 'a list item must start with a plain hyphen'],
  [/^\s*[“”„]|[:[,] *[“”„]/, 'curly quotes; type straight ones in their place'],
  [/[\u200B-\u200F\u2060]/, 'an invisible character; type the line again'],
];

/** The library's messages for these quote the text after a colon, if at all. */
const hasSafeMessage =
  /INDENT$|IMPLICIT_KEY$|^(UNEXPECTED_TOKEN|DUPLICATE_KEY|MISSING_CHAR|BAD_SCALAR_START)$/;

function causeOf({ code, message, pos: [offset] }: YAMLError, text: string): string {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  const pasted = pastedFaults.find(([pattern]) => pattern.test(line))?.[1];
  if (code === 'TAG_RESOLVE_FAILED') return 'an unknown tag; put a value that starts with ! in quotes';
  return (
    pasted ??
    (hasSafeMessage.test(code) ? message.replace(/\b: .*/s, '') : code.toLowerCase().replaceAll('_', ' '))
  );
}

function plainValue(document: Document, text: string, limits: YamlLimits): unknown {
  const refusal = (problem: string, offset = document.contents?.range?.[0] ?? 0): YamlError =>
    new YamlError(problem, text, offset);
  const error = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (error) throw refusal(`is not valid YAML (${causeOf(error, text)})`, error.pos[0]);
  const { size, brokenAlias } = expandedSize(document);
  if (brokenAlias) {
    const remedy = 'put a value that starts with * in quotes';
    throw refusal(`has an alias without an anchor, or inside its own (${remedy})`, brokenAlias.range?.[0]);
  }
  if (size > limits.tokens)
    throw refusal(`has more than the limit of ${limits.values} keys and values with its aliases followed`);
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch {
    throw refusal('has a merge (<<) of something that is no mapping, or a broken !!omap');
  }
}

/** Each document, of which there is at least one. They are read one at a time, so that the first fault ends the work. */
export function* readYaml(
  saved: string,
  dialect: 'text' | 'cloudInit' | 'kubectl' | 'verbatim',
  limits: YamlLimits = defaultLimits,
): Generator<{ document: Document; value: unknown }, undefined> {
  // The library does not take a lone CR for a line end, as YAML and its other readers do.
  const text = saved.replace(/\r(?!\n)/g, '\n');
  const composer = new Composer({ ...dialects[dialect], logLevel: 'error' });
  const documents = composer.compose(tokensWithin(limits, text), true, text.length);
  for (;;) {
    const { value: document } = withoutStackTraces(() => documents.next());
    if (!document) return;
    yield { document, value: plainValue(document, text, limits) };
  }
}
