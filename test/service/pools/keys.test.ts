import { expect, it } from 'vitest';
import { oneKeyAtATime } from '../../../service/pools/machines/keys.ts';
import { createVirtualClock } from '../../helpers/virtual-clock.ts';

function slowKeys() {
  const clock = createVirtualClock(0);
  const halt = new AbortController();
  async function provide(path) {
    await clock.sleep(100);
    if (path === 'full') throw new Error('no space');
    if (path === 'last') halt.abort(new Error('stopped'));
    return clock.now();
  }
  const keys = oneKeyAtATime({ provide }, halt.signal);
  const all = (...requests) =>
    clock.run(
      Promise.all(requests.map((request) => keys.provide(...request).catch(({ message }) => message))),
    );
  return all;
}

it('makes new keys in turn, past a failure, while a given key waits for none', async () => {
  const given = { privateKey: 'private', publicKey: 'public' };
  expect(await slowKeys()(['a'], ['full'], ['b'], ['c', given])).toEqual([100, 'no space', 300, 100]);
});

it('makes no more keys once the engine has stopped', async () => {
  expect(await slowKeys()(['last'], ['a'])).toEqual([100, 'stopped']);
});
