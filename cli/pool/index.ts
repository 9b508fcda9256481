/** Declares the pool commands. Nothing of the service loads until one of them runs. */
import { type Command, InvalidArgumentError } from 'commander';
import { type Session, sessionOf } from '../session.ts';
import type { ChangeFlags, Request } from './change.ts';

type Flags = ChangeFlags & { yes?: boolean; batch?: number };

function count(typed: string): number {
  if (!/^\s*\d{1,9}\s*$/.test(typed))
    throw new InvalidArgumentError('It must be a whole number, without a sign.');
  return Number(typed);
}

function action(command: Command, run: (session: Session, flags: Flags) => Promise<void>): void {
  command
    .option('--service <url>', 'Go through this service (default: the one that runs the store, if any)')
    .option(
      '--api-token-file <file>',
      "The service's token (default: the store's, else $IONOS_MACHINE_API_TOKEN)",
    )
    .action(() =>
      run(sessionOf(command), command.opts()).catch(async (error: unknown) => {
        throw (await import('./input.ts')).asCliError(error);
      }),
    );
}

function changing(
  command: Command,
  requests: (first: string, flags: Flags, session: Session) => Request[] | Promise<Request[]>,
): void {
  command
    .option('--dry-run', 'Only say what would change')
    .option('--no-wait', 'Leave the work to the running service');
  action(command, async (session, flags) => {
    const { changePools } = await import('./change.ts');
    await changePools(session, flags, await requests(command.processedArgs[0], flags, session));
  });
}

export function addPoolCommands(program: Command): void {
  const pool = program.command('pool').description('Pools of like nodes, from templates');

  changing(
    pool.command('apply <file>').description('Add or update the pools of a YAML or JSON file'),
    async (file, _flags, session) => {
      const { readPoolFiles } = await import('./input.ts');
      const templates = await readPoolFiles([file], (warning) => session.say(`warning: ${warning}`));
      return templates.map((template) => ({
        name: template.name,
        send: (control, options) => control.apply(template, options),
      }));
    },
  );

  action(pool.command('ls').description('List the pools'), async (session, flags) =>
    (await import('./show.ts')).listPools(session, flags),
  );

  const status = pool.command('status <name>').description("Show a pool's nodes");
  action(status, async (session, flags) =>
    (await import('./show.ts')).showPool(session, flags, status.processedArgs[0]),
  );

  const scale = pool
    .command('scale <name>')
    .argument('<size>', 'Nodes wanted', count)
    .description('Set the number of nodes');
  changing(scale, (name) => [
    { name, send: (control, options) => control.setSize(name, scale.processedArgs[1], options) },
  ]);

  changing(pool.command('stop <name>').description('Cut the power of every node'), (name) => [
    { name, send: (control, options) => control.setPower(name, 'off', options) },
  ]);
  changing(pool.command('start <name>').description('Start every node'), (name) => [
    { name, send: (control, options) => control.setPower(name, 'on', options) },
  ]);

  const roll = pool
    .command('roll <name>')
    .description('Replace outdated nodes, new before old')
    .option('--batch <count>', 'Nodes to replace at a time (default: 1)', count);
  changing(roll, (name, { batch }) => [
    { name, send: (control, options) => control.roll(name, { ...options, batch }) },
  ]);

  const remove = pool
    .command('rm <name>')
    .description('Remove a pool, its nodes and their disks')
    .option('-y, --yes', 'Do not ask');
  changing(remove, (name, { yes }) => [
    {
      name,
      send: (control, options) => control.remove(name, options),
      question: yes ? undefined : `Remove pool ${name}, with every node and disk?`,
    },
  ]);
}
