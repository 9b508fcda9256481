/** The completion scripts in the real shells: a line is typed on a terminal, then Tab, then Enter. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startComputer } from './computer.ts';

let computer: Awaited<ReturnType<typeof startComputer>>;
beforeAll(async () => {
  computer = await startComputer();
});
afterAll(() => computer?.close());

/** zsh's pty module types for both shells. Ctrl-A then turns the completed line into one that prints itself. */
const typist = String.raw`
zmodload zsh/zpty
zpty shell "$1"
zpty -w shell "$2; echo READY\$((1 + 1))"
zpty -r shell output '*READY2*'
zpty -w -n shell "$3"$'\t\C-a'"printf '<%s>' "$'\C-e'"; echo DONE\$((1 + 1))"$'\r'
zpty -r shell output '*DONE2*'
print -r -- "$output"
zpty -d shell
`;

async function typeAndTab(shell: string, setup: string, line: string) {
  const { stdout } = await computer.run('zsh', '-fc', typist, 'zsh', shell, `cd; ${setup}`, line);
  const printed = /((?:<[^<>%]*>)+)DONE2/.exec(stdout)?.[1] ?? stdout;
  return printed.slice(1, -1).split('><').at(-1);
}

const compinit = 'bindkey -e; autoload compinit; compinit -u -D';

const shells = {
  bash: (line) => typeAndTab('TERM=xterm bash --norc -i', 'eval "$(ionos-machine completion bash)"', line),
  zsh: (line) =>
    typeAndTab('TERM=xterm zsh -fi', `${compinit}; eval "$(ionos-machine completion zsh)"`, line),
  // fish can say what Tab would offer.
  async fish(line) {
    const script = 'cd; ionos-machine completion fish | source; complete --do-complete $argv[1]';
    const { stdout } = await computer.run('fish', '--no-config', '-c', script, line);
    return stdout.replace(/\t.*/g, '').trim();
  },
};

describe.each(Object.entries(shells))('%s', (_name, complete) => {
  test.each([
    ['inve', 'inventory'],
    ['create db --disk-s', '--disk-size'],
    ['rm ', 'web1'],
    ['pool scale w', 'workers'],
    ['pool apply work', 'workers.yaml'],
    ['completion z', 'zsh'],
  ])('completes "%s" to %s', async (typed, word) => {
    expect(await complete(`ionos-machine ${typed}`)).toBe(word);
  });

  test("completes a node's name, from a store that is named in quotes", async () => {
    expect(await complete(`ionos-machine --storage-path='${computer.store}' ssh wo`)).toBe(computer.node);
  });
});

test('the zsh script also works as a file on fpath', async () => {
  writeFileSync(join(computer.home, '_ionos-machine'), (await computer.cli('completion zsh')).stdout);
  expect(await typeAndTab('TERM=xterm zsh -fi', `fpath+=(~); ${compinit}`, 'ionos-machine rm ')).toBe('web1');
});
