/** The option table as command-line options and environment variables. */
import { type Command, Option as Flag } from 'commander';
import {
  acceptedOptions,
  type Option as CurrentOption,
  credentialOptions,
  type FormerOption,
  type Options,
  readToggle,
  withCurrentNames,
} from '../../driver/internal.ts';
import { CliError, exitCodes } from '../exit.ts';

type Option = CurrentOption | FormerOption;

const placeholders: Record<Option['type'], string> = {
  string: ' <text>',
  int: ' <number>',
  bool: '',
  stringSlice: ' <item>',
};

function describe({ usage, type, default: fallback }: Option): string {
  if (type === 'stringSlice') return `${usage} (repeatable)`;
  return fallback ? `${usage} (default: ${fallback})` : usage;
}

export function wholeNumber(typed: string, source: string): number {
  if (/^\d{1,15}$/.test(typed.trim())) return Number(typed);
  throw new CliError(`${source}: ${JSON.stringify(typed)} is not a whole number`, exitCodes.usage);
}

function toggle(typed: string, source: string): boolean {
  const value = readToggle(typed);
  if (value !== undefined) return value;
  throw new CliError(`${source}: ${JSON.stringify(typed)} is neither true nor false`, exitCodes.usage);
}

function readValue({ type }: Option, typed: string[], source: string): Options[keyof Options] {
  const last = typed.at(-1) ?? '';
  if (type === 'int') return wholeNumber(last, source);
  if (type === 'bool') return toggle(last, source);
  return type === 'string' ? last : typed;
}

/**
 * Declares options under both spellings, `--cores` and `--ionoscloud-cores`. The function that it returns reads
 * them once the command line is parsed; the environment gives those that were not typed, apart from credentials.
 */
export function addMachineOptions(
  command: Command,
  wanted: (option: Option) => boolean = () => true,
): (env: NodeJS.ProcessEnv) => Partial<Options> {
  const options = acceptedOptions.filter(wanted);
  const typed = new Map<Option, string[]>();
  const prefixed: Flag[] = [];
  for (const option of options) {
    for (const name of [option.flag.replace('ionoscloud-', ''), option.flag]) {
      const flag = new Flag(`--${name}${placeholders[option.type]}`, describe(option));
      command.addOption(flag.helpGroup(`${option.group}:`).hideHelp('current' in option));
      command.on(`option:${name}`, (value = 'true') =>
        typed.set(option, [...(typed.get(option) ?? []), value]),
      );
      if (name === option.flag) prefixed.push(flag);
    }
    if (option.name === 'nicDhcp') {
      const off = new Flag('--no-nic-dhcp', 'Turn it off, for an image or user data that sets the address');
      command.addOption(off.helpGroup(`${option.group}:`));
      command.on('option:no-nic-dhcp', () => typed.set(option, ['false']));
    }
  }
  // The long spellings are hidden only when help is printed: commander does not suggest hidden options for a typo.
  command.addHelpText('before', () => {
    for (const flag of prefixed) flag.hideHelp();
    return '';
  });
  command.addHelpText(
    'after',
    '\nEach option in a named group has a long form and an environment variable:\n' +
      '--token is also --ionoscloud-token and IONOSCLOUD_TOKEN.',
  );

  return (env) =>
    withCurrentNames(
      Object.fromEntries(
        options.flatMap((option) => {
          const [given, variable] = [typed.get(option), env[option.envVar]];
          if (given) return [[option.name, readValue(option, given, `--${option.flag}`)]];
          if (!variable?.trim() || credentialOptions.includes(option.name)) return [];
          // As docker-machine reads it.
          const items = option.type === 'stringSlice' ? variable.split(',') : [variable];
          return [[option.name, readValue(option, items, option.envVar)]];
        }),
      ),
    );
}
