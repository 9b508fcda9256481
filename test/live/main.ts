/** `npm run test:live` and, with `--sandbox`, `npm run check:assumptions`. Not under vitest, which dies on Ctrl-C before a clean-up. */
import { createCloud, systemClock } from '../../cloud-client/index.ts';
import { createRuntime, userAgent } from '../../driver/runtime.ts';
import { newKeyPair } from '../../driver/store/ssh-key.ts';
import { startSandbox } from '../../sandbox/index.ts';
import { messageOf } from '../../support/errors.ts';
import { tryAssumptions } from './assumptions.ts';
import { liveSettings } from './settings.ts';

async function main(): Promise<boolean> {
  const sandbox = process.argv.includes('--sandbox')
    ? await startSandbox({ guests: false, delays: { 'server.create': 1500 } })
    : undefined;
  const { location, ...access } = sandbox
    ? { endpoint: sandbox.endpoint, credentials: [{ token: sandbox.token }], location: 'de/txl' }
    : liveSettings(process.env);

  const interruption = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => {
      console.error('Cleaning up before leaving');
      interruption.abort(new Error('interrupted'));
    });
  }
  // A closed pipe or terminal must not end the clean-up.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

  const allHeld = await tryAssumptions({
    cloud: createCloud({ ...access, userAgent, env: sandbox ? {} : process.env }),
    clock: systemClock,
    random: createRuntime('').random,
    location,
    publicKey: (await newKeyPair()).publicKey,
    signal: interruption.signal,
    report: ({ verdict, assumption, detail }) =>
      console.log(`${verdict.padEnd(7)}${assumption}${detail ? `: ${detail}` : ''}`),
  });
  const left = sandbox?.cloud.resources() ?? [];
  if (left.length > 0) console.error(`The sandbox still holds ${left.map(({ path }) => path).join(', ')}`);
  await sandbox?.close();
  return allHeld && left.length === 0;
}

main().then(
  (passed) => {
    process.exitCode = passed ? 0 : 1;
  },
  (error) => {
    console.error(messageOf(error));
    process.exitCode = 2;
  },
);
