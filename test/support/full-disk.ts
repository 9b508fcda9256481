/** A process that writes each kind of record into a store, padded to a size, and prints how each write ended. */
import { fileLedgers } from '../../driver/ledger/store.ts';
import { HostStore } from '../../driver/store/host-store.ts';
import { writeBackup } from '../../service/backup/file.ts';
import { openFileBackend } from '../../service/pools/store/file-backend.ts';

async function main([store, size]) {
  const padding = 'x'.repeat(Number(size));
  const backend = await openFileBackend(store);
  const documents = [{ kind: 'pool', key: 'web', document: padding }];
  const writes = {
    backup: () =>
      writeBackup(`${store}/backup.json`, { createdAt: '', contents: { documents, machines: [] } }),
    ledger: () => fileLedgers(store).save({ owner: 'a'.repeat(16), padding }),
    config: () => new HostStore(store).save({ name: 'web1', config: () => ({ padding }) }),
    pool: () => backend.documents.put('pool', 'web', { padding }),
  };
  for (const [kind, write] of Object.entries(writes))
    console.log(kind, await write().then(() => 'written', String));
  await backend.close();
}

// A full disk sends no signal, but a limit on the size of files does.
process.on('SIGXFSZ', () => {});
void main(process.argv.slice(2));
