import { Command, type ParseOptionsResult } from 'commander';

/** Commander quotes an unknown `--name=value` whole. The value may be a credential, and it defeats did-you-mean. */
export class DiscreetCommand extends Command {
  override createCommand(name?: string): Command {
    return new DiscreetCommand(name);
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    const { operands, unknown } = super.parseOptions(args);
    const [first = '', ...rest] = unknown;
    const name = /^(-[^=]+)=/.exec(first)?.[1];
    const isForSubcommand = this.commands.some((command) => command.name() === operands[0]);
    if (!name || isForSubcommand) return { operands, unknown };
    if (this.options.some(({ long }) => long === name)) this.error(`error: option '${name}' takes no value`);
    return { operands, unknown: [name, ...rest] };
  }
}
