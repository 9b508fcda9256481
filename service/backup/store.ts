/** A store as backups see it, and the one in files. The one in Secrets is in ../kubernetes/backend.ts. */
import { join } from 'node:path';
import { fileKeys, fileLedgers, installationPath } from '../../driver/internal.ts';
import { listFolder, readText, writeDurably } from '../../support/files.ts';
import { parseJson } from '../../support/json.ts';
import { poolsFolder } from '../pools/context.ts';
import { type Backend, openFileBackend } from '../pools/index.ts';

/** Unlike `LedgerStore.installation`, reading never sets the id, and writing replaces it. */
export interface StoredInstallation {
  read(): Promise<string | undefined>;
  write(id: string): Promise<void>;
}

export interface Store extends Pick<Backend, 'documents' | 'ledgers' | 'keys'> {
  installation: StoredInstallation;
}

function withInstallation<Rest>(storePath: string, backend: Rest): Rest & Pick<Store, 'installation'> {
  const path = installationPath(storePath);
  const installation: StoredInstallation = {
    read: async () => /^[a-z0-9]{8}$/.exec((await readText(path))?.trim() ?? '')?.[0],
    write: (id) => writeDurably(path, `${id}\n`),
  };
  return { ...backend, installation };
}

/** Takes no lock. */
export function readFileStore(storePath: string): Store {
  async function list(kind: string): Promise<Map<string, unknown>> {
    const folder = join(poolsFolder(storePath), kind);
    const found = new Map<string, unknown>();
    for (const file of await listFolder(folder)) {
      const text = file.endsWith('.json') ? await readText(join(folder, file)) : undefined;
      if (text !== undefined) found.set(file.slice(0, -'.json'.length), parseJson(text));
    }
    return found;
  }
  const refuse = (): Promise<never> => Promise.reject(new Error('the store is open for reading'));
  const documents = { list, put: refuse, delete: refuse };
  return withInstallation(storePath, { documents, ledgers: fileLedgers(storePath), keys: fileKeys });
}

/** Takes the store's lock, until it is closed. */
export async function openFileStore(storePath: string): Promise<Backend & Store> {
  return withInstallation(storePath, await openFileBackend(storePath));
}
