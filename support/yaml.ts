/** Bounds on the work of the YAML library, for text that users bring. */
import { type Alias, type Document, isAlias, isCollection, isNode, isPair } from 'yaml';

/**
 * How many keys and values the document stands for with its aliases followed, and its first alias that has no anchor
 * or is inside its own. Each alias is followed once. The library's own guard walks the whole document again for each,
 * and lets merges of empty mappings multiply without end.
 */
export function expandedSize(document: Document): { size: number; brokenAlias?: Alias } {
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
export function withoutStackTraces<Value>(work: () => Value): Value {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}
