import { expect, it } from 'vitest';
import { merge } from '../../../service/pools/balancers/merge.ts';

const entry = { name: 'ingress', rule: 'https', port: 443 };
const ip = '127.0.0.5';
const [old, next] = ['a'.repeat(16), 'b'.repeat(16)];
const plain = { ip, port: 443, weight: 1 };

function share(candidates, members = {}) {
  return {
    entries: [entry],
    recorded: [{ ...entry, members }],
    candidates: new Map(Object.entries(candidates)),
  };
}
const merged = (targets, ...shares) =>
  merge({ place: {}, balancer: { id: 'b' }, rule: { id: 'r', targets } }, shares);
const node = (wanted, more = {}) => ({ wanted, ip, isMissing: false, ...more });
const [marked] = merged([], share({ [old]: node('in') })).targets;
const recordedAs = (state) => ({ [old]: { ip, state } });

it('marks a target as stored ones are marked', () => {
  expect(marked).toEqual({ ...plain, healthCheck: { check: true, checkInterval: 2197 } });
});

it("gives a reused address to another pool's new node in the same write", () => {
  const gone = share({ [old]: node('out', { ip: undefined, isMissing: true }) }, recordedAs('ours'));
  const { targets, memberships } = merged([marked], share({ [next]: node('in') }), gone);
  expect(targets).toHaveLength(1);
  expect(targets).not.toEqual([marked]);
  expect(memberships.map(([{ members }]) => members)).toEqual([
    { [next]: { ip, state: 'adding' } },
    recordedAs('removing'),
  ]);
});

it.each([
  ['an old backup names it for a node that is gone', share({}, recordedAs('ours'))],
  ['ours was recorded and never written', share({ [old]: node('out') }, recordedAs('adding'))],
])("leaves someone else's identical target when %s", (_, its) => {
  expect(merged([plain], its)).toMatchObject({ targets: [plain], isChanged: false });
});

it('removes only its own of two alike, and its own after someone has tuned it', () => {
  const leaving = share({ [old]: node('out') }, recordedAs('ours'));
  expect(merged([plain, marked], leaving).targets).toEqual([plain]);
  expect(merged([{ ...plain, weight: 9 }], leaving).targets).toEqual([]);
});
