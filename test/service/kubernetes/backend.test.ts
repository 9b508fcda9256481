import { describe, expect, it } from 'vitest';
import { ApiError } from '../../../service/kubernetes/api.ts';
import { createWorld, publicKey } from '../../helpers/world.ts';
import { createCluster, loseReply, noReply, secretsPath } from './fake-api.ts';

const webPath = `${secretsPath}/ionos-machine.document.pool.web`;
const isSecret = ({ path }) => path.startsWith(secretsPath);

async function leading() {
  const cluster = createCluster();
  const first = cluster.replica('first');
  const backend = await cluster.run(first.lead());
  await cluster.run(backend.documents.put('pool', 'web', 'before'));
  return { ...cluster, first, backend, documents: backend.documents };
}

const writes = {
  'an update': (documents) => documents.put('pool', 'web', 'late'),
  'a create': (documents) => documents.put('pool', 'new', 'late'),
  'a delete': (documents) => documents.delete('pool', 'web'),
};

describe('a leader that does not know that it was deposed', () => {
  it.each(Object.keys(writes))('cannot make %s, though its successor has written nothing', async (name) => {
    const { first, backend, documents, replica, run, stored } = await leading();
    first.freeze();
    await run(replica('second').lead());
    expect(backend.lost.aborted).toBe(false);
    await expect(run(writes[name](documents))).rejects.toThrow('held by second');
    expect([stored('web'), stored('new'), backend.lost.aborted]).toEqual(['before', undefined, true]);
  });

  it('leaves nothing that its successor has not seen, wherever the calls of the two fall', async () => {
    const outcomes = new Set();
    for (const write of Object.values(writes)) {
      for (let heldCall = 1; heldCall <= 3; heldCall++) {
        for (let releasedAt = 1; releasedAt <= 6; releasedAt++) {
          const { first, documents, replica, run, clock, stored } = await leading();
          let release: () => void;
          const released = new Promise((resolve) => {
            release = resolve;
          });
          const calls = { first: 0, second: 0, elected: false };
          first.freeze();
          first.intercept = (_call, deliver) =>
            ++calls.first === heldCall ? released.then(deliver) : deliver();
          const late = write(documents).then(
            () => 'stored',
            () => 'refused',
          );
          const second = replica('second');
          second.intercept = async (call, deliver) => {
            calls.elected ||= call.method === 'PUT';
            if (calls.elected && ++calls.second === releasedAt) await clock.sleep(10, release());
            return deliver();
          };
          const successor = await run(second.lead());
          release();
          outcomes.add(await run(late));
          const seen = await successor.documents.list('pool');
          expect([stored('web'), stored('new')]).toEqual([seen.get('web'), seen.get('new')]);
          await run(successor.documents.put('pool', 'new', 'ours'));
          expect(stored('new')).toBe('ours');
        }
      }
    }
    expect(outcomes).toEqual(new Set(['stored', 'refused']));
  });

  it('cannot take the store back when it was paused between winning and listing', async () => {
    const { backend, replica, run, clock, stored } = await leading();
    await run(backend.close());
    const [paused, third] = [replica('paused'), replica('third')];
    let wrote = false;
    paused.intercept = async (call, deliver) => {
      if (call.path === secretsPath) await clock.sleep(60_000, paused.freeze());
      wrote ||= isSecret(call) && call.method !== 'GET';
      return deliver();
    };
    paused.lead();
    const successor = await run(clock.sleep(1000).then(() => third.lead()));
    await run(clock.sleep(60_000).then(() => successor.documents.put('pool', 'web', 'after')));
    expect([wrote, stored('web')]).toEqual([false, 'after']);
  });

  it('does not act on a write whose reply came after its time was up', async () => {
    const { first, documents, run, clock } = await leading();
    first.intercept = (call, deliver) =>
      isSecret(call) ? deliver().finally(() => clock.sleep(20_000)) : noReply(call);
    await expect(run(documents.put('pool', 'web', 'late'))).rejects.toThrow('no longer the leader');
  });
});

describe('a leader', () => {
  it.each([
    ['an update', 'PUT', ['late', undefined]],
    ['a create', 'POST', ['before', 'late']],
    ['a create', 'PUT', ['before', 'late']],
    ['a delete', 'DELETE', [undefined, undefined]],
  ])('finishes %s whose %s lost its reply', async (name, method, expected) => {
    const { first, backend, documents, run, stored } = await leading();
    const fault = loseReply(first, (call) => isSecret(call) && call.method === method);
    await run(writes[name](documents));
    expect([stored('web'), stored('new')]).toEqual(expected);
    expect([fault.struck, backend.lost.aborted]).toEqual([true, false]);
  });

  it('stays on after a refusal, and steps down when it cannot learn what became of a write', async () => {
    const { first, backend, documents, run } = await leading();
    const answer = (status) => (call, deliver) =>
      isSecret(call) ? Promise.reject(new ApiError(call, status, 'no')) : deliver();
    first.intercept = answer(403);
    await expect(run(documents.put('pool', 'web', 1))).rejects.toThrow('403');
    expect(backend.lost.aborted).toBe(false);
    first.intercept = answer(500);
    await expect(run(documents.put('pool', 'web', 1))).rejects.toThrow('500');
    expect(backend.lost.aborted).toBe(true);
  });

  it('has at most eight writes under way, so that a burst cannot crowd out its renewals', async () => {
    const { first, documents, run, clock } = await leading();
    const calls = { open: 0, most: 0 };
    first.intercept = async (call, deliver) => {
      if (!isSecret(call)) return deliver();
      calls.most = Math.max(calls.most, ++calls.open);
      await clock.sleep(100);
      calls.open--;
      return deliver();
    };
    await run(Promise.all(Array.from({ length: 50 }, (_, index) => documents.put('node', `n${index}`, 1))));
    expect([calls.most, (await documents.list('node')).size]).toEqual([8, 50]);
  });

  it('keeps its writes in order, keeps a label that someone added, and restores a deleted Secret', async () => {
    const { documents, run, objects, handle, stored } = await leading();
    const body = structuredClone(objects.get(webPath));
    body.metadata.labels.backup = 'daily';
    handle({ method: 'PUT', path: webPath, body });
    await run(Promise.all([1, 2, 3].map((value) => documents.put('pool', 'web', value))));
    expect([stored('web'), objects.get(webPath).metadata.labels.backup]).toEqual([3, 'daily']);
    objects.delete(webPath);
    await run(documents.put('pool', 'web', 4));
    expect(stored('web')).toBe(4);
  });

  it("neither overwrites someone else's Secret nor opens a newer format", async () => {
    const { backend, documents, run, objects, handle, replica } = await leading();
    handle({
      method: 'POST',
      path: secretsPath,
      body: { metadata: { name: 'ionos-machine.document.pool.x' } },
    });
    await expect(run(documents.put('pool', 'x', 1))).rejects.toThrow('does not belong');
    objects.get(webPath).metadata.annotations['ionos-machine/format'] = '2';
    await run(backend.close());
    await expect(run(replica('second').lead())).rejects.toThrow('needs a newer ionos-machine');
  });

  it('hands on its installation id and ledgers, and deletes a key with its ledger', async () => {
    const world = createWorld();
    const ledger = await (await world.run(world.create('web-1'))).machine.ledger();
    const path = `${secretsPath}/ionos-machine.machine.${ledger.owner}`;
    const { backend, run, objects, replica } = await leading();
    const ids = await run(Promise.all(['aaaaaaaa', 'bbbbbbbb'].map(backend.ledgers.installation)));
    await run(backend.ledgers.save(ledger));
    const pair = { privateKey: 'private', publicKey };
    await run(backend.keys.provide('any/path', pair, ledger.owner));
    await run(backend.close());

    const { ledgers, keys } = await run(replica('second').lead());
    expect([...ids, await ledgers.installation('cccccccc')]).toEqual(Array(3).fill('aaaaaaaa'));
    expect([await ledgers.owners(), await ledgers.load(ledger.owner)]).toEqual([[ledger.owner], ledger]);
    await run(ledgers.save(ledger));
    expect(await keys.read('any/path', ledger.owner)).toEqual(pair);
    await run(ledgers.delete(ledger.owner));
    expect(objects.has(path)).toBe(false);
  });
});
