import type { Command } from 'commander';
import { addMachineOptions } from '../machine/options.ts';
import { sessionOf } from '../session.ts';

const lists = [
  ['locations', 'List the locations, with their CPU families'],
  ['images', 'List the images and snapshots that a machine can boot, with their aliases'],
  ['cubes', 'List the sizes of CUBE servers'],
  ['quota', "Show the contract's limits, and how much of each is used"],
  ['prices', "Show the contract's price list"],
] as const;

export function addCatalogCommands(program: Command): void {
  const catalog = program.command('catalog').description('Show what the account offers, and its prices');
  for (const [list, description] of lists) {
    const command = catalog.command(list).description(description);
    if (list === 'prices') command.option('--all', 'Also show the meters that no estimate uses');
    const readOptions = addMachineOptions(
      command,
      ({ group, name }) => group === 'Account' || (list === 'images' && name === 'location'),
    );
    command.action(async (flags) => {
      const session = sessionOf(command);
      await (await import('./lists.ts')).showList(session, list, readOptions(session.env), flags);
    });
  }
}
