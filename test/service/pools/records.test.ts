import { expect, test } from 'vitest';
import { parsePool } from '../../../service/pools/store/records.ts';

const stored = (template) => ({
  version: 1,
  id: 'abc',
  template,
  revision: 'r1',
  shape: { cores: 2, ramMb: 2048, diskGb: 50 },
  target: 1,
  power: 'on',
  removing: false,
  images: {},
  removed: [],
  sizeChanges: [],
});

test("a stored pool opens even when today's rules would refuse its template", () => {
  const template = { name: 'web', min: 0, max: 3, machine: { ram: 1000 } };
  expect(parsePool('web', stored(template))?.template).toEqual(template);
});

test('a stored pool whose template has lost its shape is damaged', () => {
  expect(parsePool('web', stored({ name: 'web', min: 'none', machine: 7 }))).toBeUndefined();
});
