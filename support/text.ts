/** Words for messages, and comparing what people type. */
import { closest, distance } from 'fastest-levenshtein';
import { spelled, withoutSecrets } from './printable.ts';

const longestQuote = 80;
const mostChoicesListed = 12;

/** What cannot be seen, or told from a space or a hyphen. Web pages and word processors put these in. */
const lookAlikes = /[\p{C}\u2010-\u2015\u2212]|[^\P{Z} ]/gu;

/** What was typed, for a message: cut short, without what looks like a secret, and with look-alikes spelled out. */
export function quote(typed: string): string {
  const shown = withoutSecrets(typed.slice(0, 2 * longestQuote));
  const isCut = shown.length > longestQuote;
  return JSON.stringify(isCut ? `${shown.slice(0, longestQuote)}…` : shown).replace(lookAlikes, spelled);
}

const pasted: [RegExp, string][] = [
  [/[^\P{Z} ]/u, 'a no-break space'],
  // Emoji and some scripts are written with joiners.
  [/(?!(?<=\P{ASCII})[\u200C\u200D])\p{Cf}/u, 'an invisible character'],
  [/^[‘’“”„]|[“”]$/, 'curly quotes'],
  [/\S[\u2010-\u2015\u2212]\S/, 'a dash that is no hyphen'],
];

/** The options whose name makes a new thing when nothing has it, so that a look-alike would go unnoticed. */
export const nameOptions: readonly string[] = ['datacenterName', 'lanName', 'natName'];

/** What a web page or a word processor has left in a name, if anything. */
export function pastedInto(name: string): string | undefined {
  return pasted.find(([pattern]) => pattern.test(name.trim()))?.[1];
}

/** User data on one line, perhaps with `\n` typed out, that has more than its header. The guest reads it as a comment. */
export function hasLostLineBreaks(userData: string): boolean {
  const line = userData.trim();
  return !/[\r\n]/.test(line) && /^#(?!include).*\\n|^#cloud-config\s+[\w-]+:|^#!.*sh +[a-z#]/.test(line);
}

/** The end of a sentence that refuses `typed`: the nearest choice, all of them when they are few, or both. */
export function suggest(typed: string, choices: readonly string[]): string {
  if (choices.length === 0) return 'there are none to choose from';
  const wanted = typed.slice(0, longestQuote).toLowerCase();
  const lowered = choices.map((choice) => choice.toLowerCase());
  const nearest = closest(wanted, lowered);
  const guess = `did you mean ${quote(choices[lowered.indexOf(nearest)] ?? nearest)}?`;
  if (choices.length > mostChoicesListed) return guess;
  const all = `choices: ${choices.join(', ')}`;
  const gap = distance(wanted, nearest);
  const isTie = lowered.some((choice) => choice !== nearest && distance(wanted, choice) === gap);
  return gap <= Math.min(3, nearest.length / 2) && !isTie ? `${guess} (${all})` : all;
}

const mostSuggested = 3;

/** The same for choices that `ionos-machine catalog` shows. Of a long list it offers the nearest few. */
export function suggestFromCatalog(typed: string, choices: readonly string[], list: string): string {
  const pointer = `see: ionos-machine catalog ${list}`;
  if (choices.length <= mostChoicesListed) return `${suggest(typed, choices)}; ${pointer}`;
  const wanted = typed.slice(0, longestQuote).toLowerCase();
  const [nearest, ...others] = choices
    .map((choice) => ({ choice, gap: distance(wanted, choice.toLowerCase()) }))
    .sort((one, other) => one.gap - other.gap)
    .slice(0, mostSuggested)
    .map(({ choice }) => quote(choice));
  return `did you mean ${nearest}? (also near: ${others.join(', ')}); ${pointer}`;
}

/** Compares as people type: in any letter case, with a space, hyphen or underscore between words. */
export function sameWords(one: string, other: string): boolean {
  const plain = (words: string): string =>
    words
      .trim()
      .toLowerCase()
      .replace(/[\s_-]+/g, ' ');
  return plain(one) === plain(other);
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

const mostNamed = 10;

/** The first few of a list that may be long. */
export function abbreviateList(items: readonly string[]): string {
  const named = items.slice(0, mostNamed).join(', ');
  return items.length > mostNamed ? `${named} and ${items.length - mostNamed} more` : named;
}

/** Quotes text as one word for a POSIX shell. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
