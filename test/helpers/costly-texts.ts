/** Texts within the limit of size that cost a YAML reader the most. */
const bytes = 250_000;
const filled = (unit, before = '', after = '') => before + unit.repeat(bytes / unit.length) + after;
const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join('\n');
const tripled = (first, around) =>
  `a0: &a0 ${first}\n${lines(33, (n) => `a${n + 1}: &a${n + 1} ${around(`[*a${n}, *a${n}, *a${n}]`)}`)}`;

/** Following these takes 3 to the power of 33 steps, and gives only empty mappings. */
export const mergesOfNothing = tripled('{}', (aliases) => `{<<: ${aliases}}`);

export const costlyYaml = {
  'closing braces': filled('}'),
  'closing braces in a mapping': filled('}', 'a: '),
  'nested lists': filled('['),
  'nested block lists': filled('- '),
  'nested keys': filled('? '),
  commas: filled(',', '[', ']'),
  colons: filled(': \n'),
  tags: filled('! '),
  anchors: filled('&a '),
  directives: filled('%\n'),
  documents: filled('---\n'),
  'document ends': filled('...\n'),
  'blank lines': filled('\n', 'a: b'),
  'blank lines in a block': filled('\n', 'a: |\n b', ' c'),
  comments: filled('#\n', 'a: b\n'),
  'bad escapes': filled('\\q', '"', '"'),
  'aliases of aliases': tripled('x', (aliases) => aliases),
  'merges of empty mappings': mergesOfNothing,
  'unknown keys': lines(4900, (n) => `${'k'.repeat(40)}${n}: v`),
  'one key repeated': lines(4900, () => 'k: v'),
  'empty mappings': filled('{},', '[', ']'),
};

export const costlyJson = {
  'nested lists': `{"machine":${'['.repeat(bytes)}${']'.repeat(bytes)}}`,
  'nested objects': `${'{"a":'.repeat(80_000)}1${'}'.repeat(80_000)}`,
  'empty objects': `{"machine":[${'{},'.repeat(170_000)}{}]}`,
  'unknown keys': `{${lines(45_000, (n) => `"${n}":1,`)}"a":1}`,
  'unknown keys within the limit': `{${lines(9900, (n) => `"${'k'.repeat(38)}${n}":1,`)}"a":1}`,
  'wrong items': JSON.stringify({ max: 1, join: { type: 'k3s', taints: Array(9900).fill('?') } }),
  'closing braces': '}'.repeat(2 * bytes),
};
