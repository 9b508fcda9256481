import { type Command, Option } from 'commander';
import { sessionOf } from '../session.ts';
import type { StoreFlags } from './run.ts';

function addAction(parent: Command, name: 'backup' | 'restore', description: string): Command {
  return parent
    .command(name)
    .description(description)
    .argument('<file>', 'The backup')
    .addOption(
      new Option('--store <kind>', 'Where the state is kept')
        .choices(['files', 'kubernetes'])
        .default('files'),
    )
    .option(
      '--kubeconfig <file>',
      "How to reach the cluster (default: the pod's service account, $KUBECONFIG or ~/.kube/config)",
    )
    .option('--namespace <name>', 'Namespace of the state and the Lease')
    .option('--dry-run', 'Say what would be written, and write nothing')
    .action(async (file: string, flags: StoreFlags, command: Command) => {
      const { runStoreCommand } = await import('./run.ts');
      await runStoreCommand(name, sessionOf(command), file, flags);
    });
}

export function addStoreCommands(program: Command): void {
  const store = program.command('store').description("Back up, restore or move the pools' state");
  addAction(store, 'backup', "Write the pools' state, with the nodes' ledgers and SSH keys, to a file");
  addAction(store, 'restore', 'Put a backup into a store that no service is running').option(
    '--force',
    'Restore although the store has other, perhaps newer, state',
  );
}
