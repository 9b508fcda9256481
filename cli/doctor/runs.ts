/** Each live run has a folder in the store from before its first write until nothing is left of it in the cloud. */
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import * as z from 'zod';
import { listFolder, readText, writeDurably } from '../../support/files.ts';
import { parseJson } from '../../support/json.ts';
import { type Lock, lockFolder, StoreLockedError } from '../../support/lock.ts';

const runRecord = z.object({
  version: z.literal(1),
  maker: z.object({ endpoint: z.string(), contract: z.string().optional(), user: z.string() }),
});

type Maker = z.output<typeof runRecord>['maker'];

const runsFolder = (storePath: string): string => join(storePath, 'ionoscloud', 'doctor');

export function listRuns(storePath: string): Promise<string[]> {
  return listFolder(runsFolder(storePath));
}

export class RunFolder {
  readonly path: string;

  constructor(storePath: string, runId: string) {
    this.path = join(runsFolder(storePath), runId);
  }

  /** Undefined while another process is running it or cleaning it up. */
  async lock(): Promise<Lock | undefined> {
    try {
      return await lockFolder(join(this.path, 'lock'));
    } catch (error) {
      if (error instanceof StoreLockedError) return undefined;
      throw error;
    }
  }

  writeMaker(maker: Maker): Promise<void> {
    return writeDurably(join(this.path, 'run.json'), `${JSON.stringify({ version: 1, maker })}\n`);
  }

  /** Undefined when the record is missing or damaged. */
  async readMaker(): Promise<Maker | undefined> {
    return runRecord.safeParse(parseJson((await readText(join(this.path, 'run.json'))) ?? '')).data?.maker;
  }

  delete(): Promise<void> {
    return rm(this.path, { recursive: true, force: true });
  }
}
