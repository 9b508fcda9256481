/** A store as backups see it, and the one in files. The one in Secrets is in ../kubernetes/backend.ts. */
import { installationPath } from '../../driver/internal.ts';
import { readText, writeDurably } from '../../support/files.ts';
import { type Backend, openFileBackend, openFileReader } from '../pools/index.ts';

/** Unlike `LedgerStore.installation`, reading never sets the id, and writing replaces it. */
export interface StoredInstallation {
  read(): Promise<string | undefined>;
  write(id: string): Promise<void>;
}

export interface Store extends Pick<Backend, 'documents' | 'ledgers' | 'keys'> {
  installation: StoredInstallation;
}

function withInstallation(storePath: string, backend: Backend): Backend & Store {
  const path = installationPath(storePath);
  const installation: StoredInstallation = {
    read: async () => /^[a-z0-9]{8}$/.exec((await readText(path))?.trim() ?? '')?.[0],
    write: (id) => writeDurably(path, `${id}\n`),
  };
  return { ...backend, installation };
}

/** Takes no lock. */
export function readFileStore(storePath: string): Store {
  return withInstallation(storePath, openFileReader(storePath));
}

/** Takes the store's lock, until it is closed. */
export async function openFileStore(storePath: string): Promise<Backend & Store> {
  return withInstallation(storePath, await openFileBackend(storePath));
}
