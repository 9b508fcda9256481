/** A machine's whole life, with this process as the host and a second one as its plugin. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type LedgerData, Machine } from '../../driver/internal.ts';
import { type RunningPlugin, startPlugin } from '../../rpc/host.ts';
import { type SandboxCloud, startSandbox } from '../../sandbox/index.ts';
import { CliError, exitCodes } from '../exit.ts';
import { printLedger } from '../machine/tables.ts';
import type { Session } from '../session.ts';
import { applyVariables, sandboxVariables } from './environment.ts';
import { pluginName, prepareFolder } from './folder.ts';
import { type SandboxFlags, settingsOf } from './settings.ts';

const name = 'web1';

const contentsOf = (cloud: SandboxCloud): string[] => cloud.resources().map(({ kind }) => kind);

/** The calls of `docker-machine create --ionoscloud-nic-dhcp`, without installing Docker. */
async function create(
  plugin: RunningPlugin,
  storePath: string,
  env: Record<string, string>,
): Promise<LedgerData> {
  await plugin.setConfigRaw(JSON.stringify({ MachineName: name, StorePath: storePath }));
  const values = (await plugin.getCreateFlags()).map((flag) => [
    flag.name,
    env[flag.envVar] ?? (flag.type === 'bool' ? false : flag.default),
  ]);
  await plugin.setConfigFromFlags({ ...Object.fromEntries(values), 'ionoscloud-nic-dhcp': true });
  await plugin.preCreateCheck();
  await plugin.create();
  return Machine.fromConfig(JSON.parse(await plugin.getConfigRaw())).ledger();
}

export async function demo(session: Session, flags: SandboxFlags): Promise<void> {
  if (flags.stateDir !== undefined || flags.reset)
    throw new CliError(
      'the demo keeps no state, so it takes neither --state-dir nor --reset',
      exitCodes.usage,
    );
  const { signal } = session.interruptions();
  const tell = (text: string): void => (session.json ? session.say(text) : session.print(text));
  const undo: (() => Promise<unknown>)[] = [];
  try {
    const root = await mkdtemp(join(tmpdir(), 'ionos-machine-demo-'));
    undo.push(() => rm(root, { recursive: true, force: true }));
    const folder = await prepareFolder(root);
    const sandbox = await startSandbox(settingsOf(flags));
    undo.push(sandbox.close);
    tell(`A simulated IONOS Cloud is at ${sandbox.endpoint}. Nothing here is real, or billed.`);

    const variables = sandboxVariables(sandbox, folder, session.env);
    const plugin = await startPlugin(join(folder.bin, pluginName), [], {
      env: applyVariables(variables, session.env),
      onLine: (line, stream) =>
        stream === 'stdout' ? tell(`  ${line}`) : session.debug && session.say(line),
    });
    undo.push(plugin.close);
    signal.throwIfAborted();
    signal.addEventListener('abort', () => plugin.killProcess());

    tell(`\n1. Create ${name} through ${pluginName}, as docker-machine would`);
    const ledger = await create(plugin, folder.store, variables.set);
    const made = contentsOf(sandbox.cloud);
    tell(`  The sandbox holds: ${made.join(', ')}`);
    tell('\n2. Its ledger says what may be deleted, and why');
    if (!session.json) printLedger(session, ledger);
    tell(`\n3. Remove ${name}`);
    await plugin.remove();
    await plugin.close();

    const left = contentsOf(sandbox.cloud);
    session.result({ ledger, made, left }, () => left.length === 0 && tell('\nThe sandbox is empty.'));
    if (left.length > 0) throw new CliError(`the sandbox still holds: ${left.join(', ')}`);
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    for (const step of undo.reverse()) await step();
  }
}
