import { expect, it } from 'vitest';
import { ApiError } from '../../../service/kubernetes/api.ts';
import { keepLeaderLabel } from '../../../service/kubernetes/leader-label.ts';
import { createVirtualClock } from '../../helpers/virtual-clock.ts';

it("moves the label to the leader's pod, again after a refusal or a late patch, until its term ends", async () => {
  const clock = createVirtualClock();
  const labelled = new Set(['killed']);
  const warnings = [];
  let isAllowed = false;
  async function send(call) {
    if (call.method === 'GET')
      return {
        metadata: { resourceVersion: '1' },
        items: [...labelled].map((name) => ({ metadata: { name } })),
      };
    if (!isAllowed) throw new ApiError(call, 403, 'forbidden');
    labelled[call.body.metadata.labels['ionos-machine/leader'] ? 'add' : 'delete'](
      call.path.split('/').at(-1),
    );
  }
  const logger = { warn: ({ error }) => warnings.push(error) };
  const term = new AbortController();
  const keeping = keepLeaderLabel({ api: { send }, namespace: 'test', clock, logger }, 'leader', term.signal);
  const afterRound = () => clock.run(clock.sleep(5001)).then(() => [...labelled]);

  expect([await afterRound(), warnings[0]]).toEqual([['killed'], expect.stringContaining('403')]);
  isAllowed = true;
  expect(await afterRound()).toEqual(['leader']);
  labelled.add('paused');
  expect(await afterRound()).toEqual(['leader']);
  term.abort();
  await keeping;
  labelled.add('successor');
  expect(await afterRound()).toEqual(['leader', 'successor']);
});
