import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import * as z from 'zod';
import type { CloudState } from './cloud.ts';

export interface SavedSandbox {
  port: number;
  sshPort?: number;
  hostKey?: string;
  guests?: unknown;
  cloud: CloudState;
}

// The file is the sandbox's own and nobody edits it, so a checksum stands in for a schema of its contents.
const envelope = z.object({ version: z.number(), sha256: z.string(), sandbox: z.unknown() });

const checksum = (sandbox: unknown): string =>
  createHash('sha256').update(JSON.stringify(sandbox)).digest('hex');

/** Undefined when there is no such file yet. */
export function readStateFile(path: string): SavedSandbox | undefined {
  const damaged = (reason: string): Error =>
    new Error(
      `The sandbox state file ${path} is damaged: ${reason}. Delete it to start with an empty sandbox.`,
    );
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    if (error instanceof SyntaxError) throw damaged('it is not JSON');
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw new Error(`Cannot read the sandbox state file ${path}: ${(error as Error).message}`);
  }
  const { data } = envelope.safeParse(json);
  if (!data) throw damaged('it holds no sandbox');
  if (data.version !== 1) {
    throw new Error(
      `The sandbox state file ${path} has version ${data.version}; this release reads version 1.`,
    );
  }
  if (data.sha256 !== checksum(data.sandbox ?? null)) throw damaged('its checksum does not match');
  return data.sandbox as SavedSandbox;
}

export function writeStateFile(path: string, sandbox: SavedSandbox): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileAtomic.sync(path, JSON.stringify({ version: 1, sha256: checksum(sandbox), sandbox }), {
      mode: 0o600,
    });
  } catch (error) {
    throw new Error(`Cannot write the sandbox state file ${path}: ${(error as Error).message}`);
  }
}
