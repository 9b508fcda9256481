import type { Backend } from '../../service/pools/types.ts';
import { parseJson } from '../../support/json.ts';

/** The records and ledgers of a pools' store, in memory. Each change goes through `write`, which may delay or fail it. */
export function memoryStore(
  documents: Map<string, string>,
  ledgers: Backend['ledgers'],
  write: (what: string, apply: () => unknown) => Promise<void>,
): Pick<Backend, 'documents' | 'ledgers'> {
  return {
    documents: {
      list: async (kind) =>
        new Map(
          [...documents]
            .filter(([path]) => path.startsWith(`${kind}/`))
            .map(([path, text]) => [path.slice(kind.length + 1), parseJson(text)]),
        ),
      put: (kind, key, document) =>
        write(`put ${kind}`, () => documents.set(`${kind}/${key}`, JSON.stringify(document))),
      delete: (kind, key) => write(`delete ${kind}`, () => documents.delete(`${kind}/${key}`)),
    },
    ledgers: {
      ...ledgers,
      save: (ledger) => write('save ledger', () => ledgers.save(ledger)),
      delete: (owner) => write('delete ledger', () => ledgers.delete(owner)),
    },
  };
}
