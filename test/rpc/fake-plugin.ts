import { setImmediate } from 'node:timers/promises';
import { servePlugin } from '../../rpc/index.ts';
import { fakeDriver } from './fake-driver.ts';

// The exit code is 0 only if close() ran to its end, writing to both pipes on the way.
let exitCode = 3;

servePlugin(async (host) => ({
  ...fakeDriver(host),
  async close() {
    for (const step of ['Closing', 'Closed']) {
      host.say(step);
      if (process.env.FAKE_DEBUG) process.stderr.write(`debug: ${step}\n`);
      await setImmediate();
    }
    exitCode = 0;
  },
})).then(() => process.exit(exitCode));
