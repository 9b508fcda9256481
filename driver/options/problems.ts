import { closest, distance } from 'fastest-levenshtein';
import { flagOf, type OptionName } from './table.ts';

export interface Problem {
  /** The option to change; absent when the machine's name is at fault. */
  option?: OptionName;
  message: string;
  /** The options are sound, but the contract has no room for them now. */
  quota?: boolean;
}

/** Collects what is wrong, so that the user reads all of it at once. */
export class Findings {
  readonly problems: Problem[] = [];
  readonly warnings: string[] = [];

  problem(option: OptionName, message: string): undefined {
    this.problems.push({ option, message });
  }

  warn(option: OptionName, message: string): void {
    this.warnings.push(`--${flagOf(option)}: ${message}`);
  }
}

/** Options that cannot make a machine. Nothing was written to the cloud. */
export class CheckError extends Error {
  override readonly name: string = 'CheckError';
  readonly problems: Problem[];

  constructor(problems: Problem[]) {
    const lines = problems.map(({ option, message }) =>
      option ? `--${flagOf(option)}: ${message}` : message,
    );
    super(lines.length === 1 ? lines[0] : [`${lines.length} problems:`, ...lines].join('\n  '));
    this.problems = problems;
  }
}

const longestQuote = 80;
const mostChoicesListed = 12;

export function quote(typed: string): string {
  return JSON.stringify(typed.length > longestQuote ? `${typed.slice(0, longestQuote)}…` : typed);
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

/** Compares as people type: in any letter case, with a space, hyphen or underscore between words. */
export function sameWords(one: string, other: string): boolean {
  const plain = (words: string): string =>
    words
      .trim()
      .toLowerCase()
      .replace(/[\s_-]+/g, ' ');
  return plain(one) === plain(other);
}

/** The choice that `typed` names, or a problem. */
export function choose<Choice extends string>(
  findings: Findings,
  option: OptionName,
  typed: string,
  choices: readonly Choice[],
): Choice | undefined {
  return (
    choices.find((choice) => sameWords(choice, typed)) ??
    findings.problem(option, `${quote(typed.trim())} is not valid; ${suggest(typed.trim(), choices)}`)
  );
}
