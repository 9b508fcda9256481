/** Everything that the driver takes from the world around it, so that a test or a service can supply its own. */
import { randomInt } from 'node:crypto';
import { type CallReport, type Cloud, createCloud, type Logger } from '../cloud-client/index.ts';
import { type Clock, systemClock } from '../support/clock.ts';
import type { Access, Environment } from './account/access.ts';
import { fileLedgers, type LedgerStore } from './ledger/store.ts';
import type { Wording } from './options/wording.ts';
import { fileKeys, type KeyStore } from './store/ssh-key.ts';
import { version } from './version.ts';

export interface Runtime {
  clock: Clock;
  /** In [0, 1). Owner ids come from it, so outside tests it must be unpredictable. */
  random: () => number;
  env: Environment;
  ledgers: LedgerStore;
  keys: KeyStore;
  connect(access: Access): Cloud;
  logger: Logger;
  /** One short line of progress for a person. */
  say(line: string): void;
  /** How problems and warnings name options. The default is `flags`. */
  wording?: Wording;
  /** Told how each call to the API ended. The default `connect` passes it to the client. */
  onCall?: (report: CallReport) => void;
}

export const userAgent: string = `ionos-machine/${version}`;

const randomRange = 2 ** 47;

export function createRuntime(storePath: string, given: Partial<Runtime> = {}): Runtime {
  // Machines of one account share a client, and with it one rate budget and one poll.
  const clouds = new Map<string, Cloud>();
  const runtime: Runtime = {
    clock: systemClock,
    random: () => randomInt(randomRange) / randomRange,
    env: process.env,
    ledgers: fileLedgers(storePath),
    keys: fileKeys,
    logger: { debug: () => {} },
    say: () => {},
    connect(access) {
      const key = JSON.stringify(access);
      const { clock, random, env, logger, onCall } = runtime;
      const cloud =
        clouds.get(key) ?? createCloud({ ...access, userAgent, clock, random, env, logger, onCall });
      clouds.set(key, cloud);
      return cloud;
    },
    ...Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined)),
  };
  return runtime;
}
