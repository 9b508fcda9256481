/** Options under the names that earlier releases of the Go driver gave them. Nothing after this sees such a name. */
import { CheckError, type Problem } from './problems.ts';
import { type FormerOption, formerOptions, type OptionName } from './table.ts';

/** Hosts send every flag, and Rancher's exports every field, whether or not the user set it. */
const isUnset = (value: unknown): boolean => !value || value === 'false';

function currentName({ name, current }: FormerOption, value: unknown): OptionName {
  // 6.0.1 took base64 here, and 6.1 text. No format of user data is made of base64's characters alone.
  const isBase64 = name === 'userData' && /^[A-Za-z0-9+/\r\n]+={0,2}$/.test(String(value).trim());
  return isBase64 ? 'cloudInitB64' : current;
}

function throwProblem(problem: Problem): never {
  throw new CheckError([problem]);
}

/** Takes values by option name. `refuse` hears of an option that has different values under its two names. */
export function withCurrentNames(
  given: Readonly<Record<string, unknown>>,
  refuse: (problem: Required<Pick<Problem, 'option' | 'message'>>) => void = throwProblem,
): Record<string, unknown> {
  const options = { ...given };
  for (const former of formerOptions) {
    const value = options[former.name];
    delete options[former.name];
    if (isUnset(value)) continue;
    const option = currentName(former, value);
    if (isUnset(options[option])) options[option] = value;
    else if (options[option] !== value)
      refuse({ option, message: `has another value under its former name, ${former.name}; give only one` });
  }
  return options;
}
