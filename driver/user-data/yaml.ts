/** Reads users' YAML within limits that bound the work, and with errors that never quote it. */
import { Composer, CST, type Document, isAlias, isCollection, isNode, isPair, Lexer, Parser } from 'yaml';
import { UserDataError } from './error.ts';

const maxDepth = 64;
const maxTokens = 100_000;
const maxReferences = 1000;
const maxValues = 100_000;

const lineAt = (text: string, offset: number): number => text.slice(0, offset).split('\n').length;

/** The parser is fed one token at a time, so that a limit stops it where the limit is passed. */
function* parseWithinLimits(text: string, source: string): Generator<CST.Token> {
  const parser = new Parser();
  let tokens = 0;
  let references = 0;
  let previous = '';
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme !== CST.SCALAR && ++tokens > maxTokens)
      throw new UserDataError(`${source} has more than ${maxTokens} YAML tokens`);
    if (previous !== CST.SCALAR && /^[&*]/.test(lexeme) && ++references > maxReferences)
      throw new UserDataError(`${source} has more than ${maxReferences} YAML anchors and aliases`);
    previous = lexeme;
    yield* parser.next(lexeme);
    if (parser.stack.filter(CST.isCollection).length > maxDepth) {
      const line = lineAt(text, parser.offset);
      throw new UserDataError(`${source} nests YAML more than ${maxDepth} deep, at line ${line}`);
    }
  }
  yield* parser.end();
}

/** Follows each alias once. The library's own guard walks the whole document again for each. */
function checkAliases(document: Document, source: string): void {
  const sizes = new Map<string, number>();
  function sizeOf(node: unknown): number {
    if (isPair(node)) return sizeOf(node.key) + sizeOf(node.value);
    if (!isNode(node)) return 0;
    if (isAlias(node)) {
      const size = sizes.get(node.source);
      if (size) return size;
      throw new UserDataError(`${source} has a YAML alias without an anchor, or inside its own anchor`);
    }
    if (node.anchor) sizes.delete(node.anchor);
    const items: unknown[] = isCollection(node) ? node.items : [];
    const size = items.reduce((sum: number, item) => sum + sizeOf(item), 1);
    if (node.anchor && !sizes.has(node.anchor)) sizes.set(node.anchor, size);
    return size;
  }
  if (sizeOf(document.contents) > maxValues)
    throw new UserDataError(`${source} is too large: its aliases stand for more than ${maxValues} values`);
}

/** Reads YAML as cloud-init does: version 1.1, where a repeated key replaces the earlier one. */
export function readYaml(text: string, source: string): unknown {
  // The library's message may quote the text; its code does not.
  const invalid = (offset: number, code: string) =>
    new UserDataError(
      `${source} is not valid YAML at line ${lineAt(text, offset)} (${code.toLowerCase().replaceAll('_', ' ')})`,
    );
  const composer = new Composer({ version: '1.1', uniqueKeys: false, logLevel: 'error' });
  const [document, second] = withoutStackTraces(() => {
    const [first, next] = composer.compose(parseWithinLimits(text, source), true, text.length);
    return [first, next];
  });
  if (!document) return null;
  const problem = document.errors[0] ?? document.warnings.find(({ code }) => code === 'TAG_RESOLVE_FAILED');
  if (problem) throw invalid(problem.pos[0], problem.code);
  if (second) throw invalid(second.range[0], 'MULTIPLE_DOCS');
  checkAliases(document, source);
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch {
    throw new UserDataError(
      `${source} has a YAML merge (<<) of something that is no mapping, or a broken !!omap`,
    );
  }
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
