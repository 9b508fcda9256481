import { expect, test } from 'vitest';
import { nextStep } from '../../../driver/remove/next-step.ts';

const lan = { kind: 'lan', id: '1' };
const deletable = [{ action: 'delete', shared: lan }];
const waiting = [{ action: 'wait', shared: lan }];
const by = (author: string) => [{ key: author, author, target: 'l1', since: 0 }];
const labelled = { verdicts: deletable, own: by('m') };

function stepFor({ own = [], ofOtherMachines = [], ofSameMachine = [], abandoned = [], ...rest }) {
  const labels = { own, ofOtherMachines, ofSameMachine, abandoned };
  const calm = { verdicts: [], idleLinks: [], isThorough: true, canWait: true, author: 'm' };
  return nextStep({ ...calm, labels, ...rest } as never).step;
}

test.each([
  ['nothing can go', {}, 'finish'],
  ['something can go', { verdicts: deletable }, 'label'],
  ["only a crashed removal's label covers it", { verdicts: deletable, ofSameMachine: by('n') }, 'label'],
  [
    'two crashed removals have labelled it',
    { verdicts: deletable, ofSameMachine: [...by('n'), ...by('o')] },
    'give-way',
  ],
  ['it is labelled', labelled, 'delete'],
  ['it is labelled, but the reading was quick', { ...labelled, isThorough: false }, 'read-thoroughly'],
  ['an earlier delete is pending', { ...labelled, isDeletePending: true }, 'wait-until-idle'],
  ['a link is idle', { ...labelled, idleLinks: [{}] }, 'unlink'],
  ['a link is idle after a change', { idleLinks: [{}], hasRecentChanges: true }, 'wait-until-idle'],
  ['the lists may lag', { verdicts: waiting, isThorough: false }, 'wait-until-idle'],
  ['the datacenter is busy', { verdicts: waiting, isThorough: false, isBusy: true }, 'read-thoroughly'],
  ['the wait has run out', { verdicts: waiting, canWait: false }, 'finish'],
  ['a delete is in doubt after that', { canWait: false, isDeleteInDoubt: true }, 'wait-until-idle'],
  ['another machine has labelled first', { verdicts: deletable, ofOtherMachines: by('z') }, 'give-way'],
  ['a lower author has labelled too', { ...labelled, ofOtherMachines: by('a') }, 'give-way'],
  ['a higher author has labelled too', { ...labelled, ofOtherMachines: by('z') }, 'delete'],
  ['only spares are to go', { ...labelled, ofOtherMachines: by('a'), onlySpares: true }, 'delete'],
  ["only another machine's label is left", { ofOtherMachines: by('a') }, 'finish'],
  ["only this machine's other label is left", { ofSameMachine: by('n') }, 'give-way'],
  ['that label is abandoned', { abandoned: by('n') }, 'withdraw'],
  ['its delete is still pending', { abandoned: by('n'), isDeletePending: true }, 'wait-until-idle'],
])('when %s, closing a network takes the right step', (_, state, step) => {
  expect(stepFor(state)).toBe(step);
});
