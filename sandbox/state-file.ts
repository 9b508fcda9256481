import { createHash } from 'node:crypto';
import * as z from 'zod';
import { messageOf } from '../support/errors.ts';
import { readText, writeDurably } from '../support/files.ts';
import { parseJson } from '../support/json.ts';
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
export async function readStateFile(path: string): Promise<SavedSandbox | undefined> {
  const damaged = (reason: string): Error =>
    new Error(
      `The sandbox state file ${path} is damaged: ${reason}. Delete it to start with an empty sandbox.`,
    );
  const text = await readText(path).catch((error: unknown) => {
    throw new Error(`Cannot read the sandbox state file ${path}: ${messageOf(error)}`);
  });
  if (text === undefined) return undefined;
  const json = parseJson(text);
  if (json === undefined) throw damaged('it is not JSON');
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

export function writeStateFile(path: string, sandbox: SavedSandbox): Promise<void> {
  return writeDurably(path, JSON.stringify({ version: 1, sha256: checksum(sandbox), sandbox }));
}
