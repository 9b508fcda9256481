/** The pools' store in Secrets: one for each document, and one for each machine with its ledger and SSH key. */
import { basename, dirname } from 'node:path';
import { newKeyPair, parseLedger } from '../../driver/internal.ts';
import { parseJson } from '../../support/json.ts';
import type { Backend, Documents } from '../pools/types.ts';
import type { Connection } from './api.ts';
import { type FencedSecrets, takeOverSecrets } from './fenced-secrets.ts';
import { campaign, type Term } from './lease.ts';

const installationSecret = 'ionos-machine.installation';
const machinePrefix = 'ionos-machine.machine.';
const documentPrefix = (kind: string): string => `ionos-machine.document.${kind}.`;

function suffixes(secrets: FencedSecrets, prefix: string): string[] {
  return secrets
    .names()
    .flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : []))
    .sort();
}

function documentsIn(secrets: FencedSecrets): Documents {
  // A damaged document is listed as undefined, for the pools to report.
  const read = (name: string): unknown => parseJson(secrets.read(name, 'document.json') ?? '');
  return {
    async list(kind) {
      const prefix = documentPrefix(kind);
      return new Map(suffixes(secrets, prefix).map((key) => [key, read(prefix + key)]));
    },
    put: (kind, key, document) =>
      secrets.write(documentPrefix(kind) + key, { 'document.json': JSON.stringify(document) }),
    delete: (kind, key) => secrets.delete(documentPrefix(kind) + key),
  };
}

function machinesIn(secrets: FencedSecrets, term: Term): Pick<Backend, 'ledgers' | 'keys'> {
  const ownerByMachine = new Map<string, string>();
  const damaged = new Map<string, string>();
  // Memory is enough: a create in any other process is fenced off already.
  const cancelled = new Set<string>();
  let installation: Promise<string> | undefined;

  async function settleInstallation(proposal: string): Promise<string> {
    const stored = secrets.read(installationSecret, 'id')?.trim() ?? '';
    if (/^[a-z0-9]{8}$/.test(stored)) return stored;
    await secrets.write(installationSecret, { id: proposal });
    return proposal;
  }

  return {
    ledgers: {
      installation(proposal) {
        installation ??= settleInstallation(proposal).catch((error: unknown) => {
          installation = undefined;
          throw error;
        });
        return installation;
      },
      owners: async () => suffixes(secrets, machinePrefix),
      async load(owner) {
        const text = secrets.read(machinePrefix + owner, 'ledger.json');
        if (text === undefined) return undefined;
        const ledger = parseLedger(parseJson(text));
        if (ledger?.owner === owner) return ledger;
        damaged.set(owner, text);
        return 'damaged';
      },
      async save(ledger) {
        const { owner, machine } = ledger;
        const evidence = damaged.get(owner);
        ownerByMachine.set(machine, owner);
        await secrets.write(machinePrefix + owner, {
          'ledger.json': JSON.stringify(ledger),
          ...(evidence && { 'ledger.json.damaged': evidence }),
        });
        damaged.delete(owner);
      },
      async delete(owner) {
        await secrets.delete(machinePrefix + owner);
        for (const [machine, its] of ownerByMachine) if (its === owner) ownerByMachine.delete(machine);
      },
      cancel: async (owner) => void cancelled.add(owner),
      async isCancelled(owner) {
        // A create asks this last of all before it calls the cloud.
        term.check();
        return cancelled.has(owner);
      },
    },
    keys: {
      // A create saves its ledger first. Stored beside it, the key goes when the ledger does.
      async provide(path, existing) {
        const machine = basename(dirname(path));
        const owner = ownerByMachine.get(machine);
        if (!owner) throw new Error(`${machine} has no ledger to keep its key with`);
        const pair = existing ?? (await newKeyPair());
        await secrets.write(machinePrefix + owner, {
          id_rsa: pair.privateKey,
          'id_rsa.pub': `${pair.publicKey}\n`,
        });
        return pair;
      },
    },
  };
}

/** Waits for the Lease and takes the store over. A term that ends before that is done is campaigned for again. */
export async function lead(connection: Connection, identity: string, signal: AbortSignal): Promise<Backend> {
  for (let attempt = 1; ; attempt++) {
    const term = await campaign(connection, `${identity}.${attempt}`, signal);
    const stop = (): void => void term.end('it was stopped');
    signal.addEventListener('abort', stop);
    try {
      signal.throwIfAborted();
      const secrets = await takeOverSecrets(connection, term);
      const lost = new AbortController();
      const report = (): void => lost.abort(term.ended.reason);
      term.check();
      term.ended.addEventListener('abort', report);
      return {
        documents: documentsIn(secrets),
        ...machinesIn(secrets, term),
        lost: lost.signal,
        close() {
          term.ended.removeEventListener('abort', report);
          return term.release();
        },
      };
    } catch (error) {
      const wasDeposed = term.ended.aborted;
      await term.release();
      signal.throwIfAborted();
      if (!wasDeposed) throw error;
      connection.logger.warn({ error: term.ended.reason.message }, 'Could not take the store over');
    } finally {
      signal.removeEventListener('abort', stop);
    }
  }
}
