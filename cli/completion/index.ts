/** Declares `completion`, and the hidden command that its scripts call at each Tab. */
import { Argument, type Command } from 'commander';
import { sessionOf } from '../session.ts';
import { scripts } from './scripts.ts';

export function addCompletionCommands(program: Command): void {
  program
    .command('completion')
    .description('Print the script that completes commands, options and names in a shell')
    .addArgument(new Argument('<shell>').choices(Object.keys(scripts)))
    .addHelpText(
      'after',
      `
To load it in every shell, add one line:
  ~/.bashrc                   eval "$(ionos-machine completion bash)"
  ~/.zshrc, after compinit    eval "$(ionos-machine completion zsh)"
  ~/.config/fish/config.fish  ionos-machine completion fish | source`,
    )
    .action((shell: keyof typeof scripts, _flags, command) => {
      const session = sessionOf(command);
      session.result({ shell, script: scripts[shell] }, () => session.print(scripts[shell]));
    });
  program
    .command('__complete', { hidden: true })
    .argument('[word...]')
    .action(async (words: string[], _flags, command) =>
      (await import('./candidates.ts')).printCandidates(sessionOf(command), program, words),
    );
}
