/** A command that was pasted from a web page or a word processor. */
import { hasLostLineBreaks, nameOptions, pastedInto, quote } from '../support/text.ts';
import { CliError, exitCodes } from './exit.ts';

const namesAThing = (flag = ''): boolean =>
  nameOptions.some((name) => flag.replace(/^--(ionoscloud-)?/, '') === name.replace('Name', '-name'));

/** Otherwise `–dry-run` would be taken for a machine's name, and `“prod”` would make a second datacenter. */
export function refusePasted(args: readonly string[]): void {
  for (const [at, arg] of args.entries()) {
    if (arg === '--') return;
    // What follows the flag may be a credential.
    const [, flag, value] = /^(\p{Cf}*[-\u2010-\u2015\u2212]{1,2}[a-z][^\s=]*\s?)=?(.*)/su.exec(arg) ?? [];
    if (flag && /^[-a-z0-9\p{Cf}\p{Pd}\u2212\u00A0]+$/u.test(flag) && /[^!-~]/.test(flag)) {
      const remedy = 'type it again with plain hyphens and spaces';
      throw new CliError(`${quote(flag)} has a character that pasting left; ${remedy}`, exitCodes.usage);
    }
    const given = value || args[at + 1] || '';
    if (/^--(ionoscloud-)?(cloud-init|user-data)$/.test(flag ?? '') && hasLostLineBreaks(given)) {
      const remedy = `keep it in a file, and give ${flag} "$(cat FILE)"`;
      throw new CliError(
        `${flag} has no line breaks, so the machine would ignore it; ${remedy}`,
        exitCodes.usage,
      );
    }
    const pasted = namesAThing(flag) && pastedInto(given);
    if (pasted) {
      const remedy = 'type it again or, if that is meant, give it in its IONOSCLOUD_ variable';
      throw new CliError(`${flag}: ${quote(given)} has ${pasted}; ${remedy}`, exitCodes.usage);
    }
  }
}
