/** Reads users' YAML within limits that bound the work, and with errors that never quote it. */
import { Composer, CST, type Document, Lexer, Parser } from 'yaml';
import { expandedSize, withoutStackTraces } from '../../support/yaml.ts';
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

function checkAliases(document: Document, source: string): void {
  const { size, brokenAlias } = expandedSize(document);
  if (brokenAlias)
    throw new UserDataError(`${source} has a YAML alias without an anchor, or inside its own anchor`);
  if (size > maxValues)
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
