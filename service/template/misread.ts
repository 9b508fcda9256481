/** Values of a pool file that are valid YAML, and would silently mean something else than they seem to. */
import { type Document, isPair, isScalar, type Scalar, visit } from 'yaml';
import { hasLostLineBreaks, nameOptions, pastedInto } from '../../support/text.ts';

const header = /^#(include|!\/|cloud-config|cloud-boothook|part-handler|# *template: *jinja)/i;
const asBlock = 'write "cloudInit: |", and the user data indented below it';

/** The comments between a key and its content. A block's lines are content, unless it has none. */
function commentsAfter(fromKey: string, isBlock: boolean): string[] {
  const lines = fromKey.split('\n', isBlock ? 1 : 50);
  const end = lines.findIndex((line, at) => at > 0 && !/^\s*(#|$)/.test(line));
  const [own = '', ...below] = end === -1 ? lines : lines.slice(0, end);
  return [/^\s*:[\s|>+\d-]*(#.*)/.exec(own)?.[1] ?? '', ...below.map((line) => line.trim())];
}

function userDataProblem({ value }: Scalar, written: string, fromKey: string): string | undefined {
  const text = String(value ?? '').trimStart();
  const comments = commentsAfter(fromKey, text !== '' && /^[|>"']/.test(written));
  const lost = comments.find((comment) => header.test(comment));
  // Cloud-config is understood without its header, and so is data that repeats it.
  if (lost && !(text && (lost.trim() === '#cloud-config' || text.startsWith(lost.trim()))))
    return `YAML reads the user data's first line as a comment; ${asBlock}`;
  const first = /^(?:>.*\n|["'])\s*(#(?!include)[^\\\n]*)\n/i.exec(written)?.[1]?.trimEnd();
  if (first && /^ +\S/.test(text.slice(first.length)))
    return `YAML joins these lines into one, which is then a comment; ${asBlock}`;
  if (hasLostLineBreaks(text)) return `this has no line breaks, so the machine would ignore it; ${asBlock}`;
  return undefined;
}

function problemOf(key: string, node: Scalar, written: string, after: string): string | undefined {
  if (written === '' && /^[ \t]*#[^\s#]/.test(after))
    return 'YAML reads this value as a comment; put it in quotes, or put a space after the # of a comment';
  if (!nameOptions.includes(key)) return undefined;
  if (node.type === 'PLAIN' && /^ #\d/.test(after))
    return 'YAML reads the end of this name as a comment; put the name in quotes';
  const pasted = pastedInto(written.replace(/^["']|["']$/g, ''));
  return (
    pasted &&
    `this name has ${pasted}; type it again or, if that is meant, write it in double quotes as \\uXXXX`
  );
}

/** The offset and the problem of each. */
export function misreadValues(document: Document, text: string): [number, string][] {
  const found: [number, string][] = [];
  visit(document, {
    Scalar(role, node, path) {
      const parent = path.at(-1);
      const [start = 0, end = 0] = node.range ?? [];
      if (role === 'key' || parent === document) return;
      const key = isPair(parent) && isScalar(parent.key) ? parent.key : undefined;
      const name = String(key?.value);
      const written = text.slice(start, end);
      const isUnusedAnchor = written === '' && node.anchor && !text.includes(`*${node.anchor}`);
      const problem =
        (isUnusedAnchor && 'YAML reads this value as an anchor; put it in quotes') ||
        (name === 'cloudInit' && userDataProblem(node, written, text.slice(key?.range?.[1]))) ||
        problemOf(name, node, written, text.slice(end, end + 200));
      if (problem) found.push([start, key ? `${name.slice(0, 100)}: ${problem}` : problem]);
    },
  });
  return found;
}
