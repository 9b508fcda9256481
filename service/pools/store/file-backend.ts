/** Pool state in local files, beside the ledgers. */
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileKeys, fileLedgers } from '../../../driver/internal.ts';
import { listFolder, readText, writeDurably } from '../../../support/files.ts';
import { parseJson } from '../../../support/json.ts';
import { lockFolder } from '../../../support/lock.ts';
import type { Backend } from '../model/ports.ts';

/** It is also the nodes' own machine store, since docker-machine takes a folder without config.json for a broken host. */
export function poolsFolder(storePath: string): string {
  return join(storePath, 'ionoscloud', 'pools');
}

/** `mayWrite` rejects when this process must not. */
function fileStores(storePath: string, mayWrite: () => Promise<void>): Omit<Backend, 'lost' | 'close'> {
  const root = poolsFolder(storePath);
  const ledgers = fileLedgers(storePath);
  const pathOf = (kind: string, key: string): string => {
    if (!/^[a-z0-9-]+\/[a-z0-9-]+$/.test(`${kind}/${key}`))
      throw new TypeError(`${JSON.stringify(key)} cannot name a document`);
    return join(root, kind, `${key}.json`);
  };
  return {
    documents: {
      async list(kind) {
        const found = new Map<string, unknown>();
        for (const file of await listFolder(join(root, kind))) {
          const key = /^([a-z0-9-]+)\.json$/.exec(file)?.[1];
          const text = key && (await readText(pathOf(kind, key)));
          if (key && text !== undefined) found.set(key, parseJson(text));
        }
        return found;
      },
      async put(kind, key, document) {
        await mayWrite();
        await writeDurably(pathOf(kind, key), `${JSON.stringify(document, null, 2)}\n`);
      },
      async delete(kind, key) {
        await mayWrite();
        await rm(pathOf(kind, key), { force: true });
      },
    },
    ledgers: { ...ledgers, save: (ledger) => mayWrite().then(() => ledgers.save(ledger)) },
    keys: { ...fileKeys, discard: (path) => rm(dirname(path), { recursive: true, force: true }) },
  };
}

/** Refuses a second writer with a `StoreLockedError`. */
export async function openFileBackend(storePath: string): Promise<Backend> {
  const lock = await lockFolder(join(poolsFolder(storePath), 'lock'));
  const lost = new AbortController();
  const mayWrite = async (): Promise<void> => {
    if (await lock.isHeld()) return;
    lost.abort(new Error(`this process no longer holds the lock of ${storePath}`));
    throw lost.signal.reason;
  };
  return { ...fileStores(storePath, mayWrite), lost: lost.signal, close: lock.release };
}

/** Takes no lock, so it works beside the store's writer, and refuses to write. */
export function openFileReader(storePath: string): Backend {
  const stores = fileStores(storePath, () => Promise.reject(new Error('the store is open for reading')));
  return { ...stores, lost: new AbortController().signal, close: async () => {} };
}
