/** The commands on single machines, and on what machines left behind. */
import { type Command, Option } from 'commander';
import { sessionOf } from '../session.ts';
import { addMachineOptions } from './options.ts';

const append = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function addCreate(program: Command): void {
  const command = program
    .command('create')
    .summary('Create a machine')
    .description(
      'Create a machine. A failure or Ctrl-C rolls it back; a second Ctrl-C halts, and leaves the rest to rm',
    )
    .argument('<name>')
    .option('--dry-run', 'Check the options, and print what would be created and borrowed, and its cost')
    .option('--show-user-data', "Print the guest's user data, with any secrets in it, and create nothing");
  const readOptions = addMachineOptions(command);
  command.action(async (name: string, flags) => {
    const session = sessionOf(command);
    await (await import('./create.ts')).create(session, name, readOptions(session.env), flags);
  });
}

function withAddressOptions(command: Command): Command {
  return command
    .addOption(new Option('--private', 'Use the address on a private LAN').conflicts('ipv6'))
    .option('--ipv6', 'Use the IPv6 address');
}

function addAccess(program: Command): void {
  withAddressOptions(program.command('ssh'))
    .summary("Log in to a machine or a pool's node, or run a command there")
    .description(
      "Log in to a machine or a pool's node with OpenSSH 7.6 or later, or run a command there and exit with its code. The host key is accepted at the first login, and kept in known_hosts in the machine's folder",
    )
    .usage('[options] <name> [-- command...]')
    .argument('<name>')
    .argument('[command...]')
    .option('--user <name>', "Log in as this user (default: the machine's)")
    .option('--via <machine>', 'Connect through this machine or node')
    .option(
      '-o, --ssh-option <setting>',
      'Pass a setting to ssh, such as Port=2222, with any path in full (repeatable)',
      append,
    )
    .action(async (name, words, flags, command) =>
      (await import('./ssh.ts')).ssh(sessionOf(command), name, words, flags),
    );
  withAddressOptions(program.command('ip'))
    .summary("Print the addresses of machines or pools' nodes")
    .description(
      "Print the addresses of machines or pools' nodes. For one behind a NAT gateway, that is the gateway's",
    )
    .argument('<name...>')
    .action(async (names, flags, command) =>
      (await import('./address.ts')).ip(sessionOf(command), names, flags),
    );
  program
    .command('inspect')
    .description("Show the ids, login and options of a machine or a pool's node, without secrets")
    .argument('<name>')
    .action(async (name, _flags, command) =>
      (await import('./inspect.ts')).inspect(sessionOf(command), name),
    );
}

function addGc(program: Command): void {
  const command = program
    .command('gc')
    .summary('Find what bears our marks and belongs to no living machine')
    .description(
      'Find what bears our marks and belongs to no living machine. It prints nothing when there is nothing. Machines that this store does not know may be alive elsewhere, so they are only listed',
    )
    .option('--delete', 'Delete the orphans; without it, nothing is changed')
    .option('--min-age <duration>', 'Leave younger orphans alone, as 90s, 20m or 2h (default: 1h)')
    .option('--limit <count>', 'Take on at most this many machines and networks (default: 10)')
    .option('--owner <id>', 'Take this owner alone, at any age, even an unknown machine (repeatable)', append)
    .option('--no-drain', "With --owner: also take a running node of another store's pool, undrained")
    .option('--known <file>', 'The names of the machines that Rancher still has, or - for standard input')
    .option('--prefix <text>', 'With --known: other machines whose names begin with this are orphans');
  const readOptions = addMachineOptions(
    command,
    ({ group, name }) => group === 'Account' || name === 'keepDatacenter',
  );
  command.action(async (flags) => {
    const session = sessionOf(command);
    await (await import('./gc.ts')).gc(session, readOptions(session.env), flags);
  });
}

function addRecover(program: Command): void {
  const command = program
    .command('recover')
    .summary('Rebuild lost local records from the marks in the cloud')
    .description(
      "Rebuild the lost records of this store's machines from the marks in the cloud, without their SSH keys",
    )
    .addOption(
      new Option(
        '--installation <id>',
        "Recover this installation's machines, in place of this store's own",
      ).conflicts('owner'),
    )
    .option('--owner <id>', 'Recover this owner alone (repeatable)', append)
    .option('--dry-run', 'Print what would be recovered');
  const readOptions = addMachineOptions(command, ({ group }) => group === 'Account');
  command.action(async (flags) => {
    const session = sessionOf(command);
    await (await import('./recover.ts')).recover(session, readOptions(session.env), flags);
  });
}

function addInventory(program: Command): void {
  const command = program
    .command('inventory')
    .summary('List all that bears our marks in the account, whichever computer made it')
    .description(
      'List all that bears our marks in the account, whichever computer made it, with its cost. It needs no local records, and changes nothing',
    );
  const readOptions = addMachineOptions(command, ({ group }) => group === 'Account');
  command.action(async () => {
    const session = sessionOf(command);
    await (await import('./inventory.ts')).inventory(session, readOptions(session.env));
  });
}

export function addMachineCommands(program: Command): void {
  addCreate(program);
  program
    .command('ls')
    .summary('List the machines of the store, with their state; pool ls lists pools')
    .description(
      "List the machines of the store. A state is the cloud's, or Gone (deleted by hand), Unknown (it cannot be read) or Damaged (its config.json cannot)",
    )
    .action(async (_flags, command) => (await import('./list.ts')).list(sessionOf(command)));
  addAccess(program);
  for (const [change, description] of [
    ['start', 'Power machines on'],
    ['stop', 'Cut the power of machines, without a shutdown'],
    ['restart', "Reset machines or pools' nodes, without a shutdown or a drain"],
  ] as const) {
    program
      .command(change)
      .description(description)
      .argument('<name...>')
      .action(async (names, _flags, command) =>
        (await import('./power.ts')).power(sessionOf(command), change, names),
      );
  }
  program
    .command('rm')
    .summary('Remove machines, and delete what was made for them')
    .description(
      'Remove machines, delete what was made for them, and print a receipt. Running it again is safe',
    )
    .argument('<name...>')
    .option('-y, --yes', 'Do not ask')
    .option('--dry-run', 'Print what would be deleted and kept, with the evidence')
    .option('-f, --force', 'Forget a machine even when its removal fails; gc finds what is left')
    .action(async (names, flags, command) =>
      (await import('./remove.ts')).remove(sessionOf(command), names, flags),
    );
  program
    .command('ledger')
    .description("Show what was created and what is borrowed for a machine or a pool's node")
    .argument('<name>')
    .action(async (name, _flags, command) => (await import('./ledger.ts')).ledger(sessionOf(command), name));
  addInventory(program);
  addGc(program);
  addRecover(program);
}
