/** Has the launcher do, against the sandbox, what hosts and people ask most often. That fills its code caches. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Machine } from '../driver/index.ts';
import { HostStore } from '../driver/store/host-store.ts';
import { startPlugin } from '../rpc/host.ts';
import { startSandbox } from '../sandbox/index.ts';

async function warmUp(launcher: string, storePath: string): Promise<void> {
  const { endpoint, token, close } = await startSandbox({ guests: false });
  const env = { MACHINE_STORAGE_PATH: storePath, IONOS_MACHINE_WARM_UP: '1' };
  const machine = Machine.define({ name: 'warm-up', storePath, options: { endpoint, token } }, { env });
  await new HostStore(storePath).add(machine);
  await machine.create();
  await new HostStore(storePath).save(machine);

  const plugin = await startPlugin(process.execPath, [launcher], { env });
  await plugin.setConfigRaw(JSON.stringify(machine.config()));
  await plugin.getMachineName();
  await plugin.getURL();
  await plugin.close();

  await promisify(execFile)(process.execPath, [launcher, 'ls'], { env });
  await close();
}

void warmUp(process.argv[2] as string, process.argv[3] as string);
