import { expect, test } from 'vitest';
import { hardware, refreshPage, tableOf, verdict } from './report.ts';

const figure = (row, value, more = {}) => ({
  row,
  what: 'Time',
  subject: 'ours',
  value,
  unit: 'ms',
  target: { atMost: 20 },
  clock: 'real',
  load: 1,
  ...more,
});

test('a target is met up to its bound, and never by a figure that is not a number', () => {
  expect([20, 20.001, Number.NaN].map((value) => verdict(figure('a', value)))).toEqual([
    'met',
    'missed',
    'missed',
  ]);
  expect(verdict(figure('a', 20, { target: { under: 20 } }))).toBe('missed');
});

test("drivers share a line, which bears our driver's verdict", () => {
  const [, , ...lines] = tableOf([figure('a', 30, { subject: 'go' }), figure('a', 12.34)]).split('\n');
  expect(lines.map((line) => line.replace(/ +/g, ' '))).toEqual([
    '| a | Time | 12.3 ms | ≤ 20 ms | met | go: 30 ms | real | 1.0 |',
  ]);
});

test('refreshing the page replaces the rows that were run and nothing else', () => {
  const page = (machine, figures) => `Before\n\nHardware: ${machine}.\n\n${tableOf(figures)}\n\nAfter\n`;
  const before = page('another', [figure('a', 1), figure('a', 2, { what: 'Old' }), figure('b', 3)]);
  expect(refreshPage(before, [figure('a', 25)], ['a', 'b'])).toBe(
    page(hardware(), [figure('a', 25), figure('b', 3)]),
  );
});
