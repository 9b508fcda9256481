import { printable } from '../../support/printable.ts';
import { quote, sameWords, suggest } from '../../support/text.ts';
import type { OptionName } from './table.ts';
import { nameOf, type Wording } from './wording.ts';

export interface Problem {
  /** The option to change; absent when the machine's name is at fault. */
  option?: OptionName;
  message: string;
  /** The options are sound, but the contract has no room for them now. */
  quota?: boolean;
  /** IONOS has refused the credential, or would since it has expired. */
  unauthorized?: boolean;
}

/** Collects what is wrong, so that the user reads all of it at once. */
export class Findings {
  readonly problems: Problem[] = [];
  readonly warnings: string[] = [];
  readonly wording: Wording;

  constructor(wording: Wording = 'flags') {
    this.wording = wording;
  }

  /** For a message that mentions another option. */
  nameOf(option: OptionName): string {
    return nameOf(option, this.wording);
  }

  problem(option: OptionName, message: string): undefined {
    this.problems.push({ option, message });
  }

  warn(option: OptionName, message: string): void {
    this.warnings.push(`${this.nameOf(option)}: ${message}`);
  }
}

/** Options that cannot make a machine. Nothing was written to the cloud. */
export class CheckError extends Error {
  override readonly name: string = 'CheckError';
  readonly problems: Problem[];

  constructor(problems: Problem[], wording?: Wording) {
    const lines = problems.map(({ option, message }) =>
      printable(option ? `${nameOf(option, wording)}: ${message}` : message),
    );
    super(lines.length === 1 ? lines[0] : [`${lines.length} problems:`, ...lines].join('\n  '));
    this.problems = problems;
  }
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
