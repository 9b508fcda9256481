/** A host's computer in the simulated world: plugins run in this process, on virtual time. */
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createPluginDriver } from '../../../driver/plugin.ts';
import { type createWorld, endpoint, memoryLedgers, type ProcessOptions } from '../../helpers/world.ts';
import type { Pod } from './rancher-machine.ts';

type World = ReturnType<typeof createWorld>;

export function simulatedPod(world: World, { env, intercept, ...given }: ProcessOptions = {}): Pod {
  const ledgers = memoryLedgers();
  const podEnv = { IONOSCLOUD_TOKEN: world.cloud.token, IONOSCLOUD_ENDPOINT: endpoint, ...env };
  return {
    env: podEnv,
    storePath: '/home/machine/.docker/machine',
    writeTemporary(text) {
      const folder = mkdtempSync(join(tmpdir(), 'pod-'));
      onTestFinished(() => rmSync(folder, { recursive: true }));
      writeFileSync(join(folder, 'modified-user-data'), text);
      return join(folder, 'modified-user-data');
    },
    async start() {
      // The check reads a real file, which virtual time would not wait for. So time stands still during it.
      let checking = false;
      const runtime = world.process({
        ledgers,
        env: podEnv,
        ...given,
        async intercept(request, deliver) {
          if (checking) return world.cloud.handle({ ...request, url: request.url.replace(/^.*?\d\//, '/') });
          return intercept ? intercept(request, deliver) : deliver(request);
        },
      });
      const driver = createPluginDriver({ say: runtime.say }, runtime);
      const methods = Object.entries(driver).map(([name, method]) => [
        name,
        async (argument) => world.run(Promise.resolve(method(argument))),
      ]);
      return {
        ...Object.fromEntries(methods),
        async preCreateCheck() {
          checking = true;
          await driver.preCreateCheck();
          checking = false;
        },
      };
    },
  };
}
