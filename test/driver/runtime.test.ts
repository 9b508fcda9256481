import { expect, test } from 'vitest';
import { createRuntime } from '../../driver/runtime.ts';

test('a part of the runtime that is given as undefined gets its default', () => {
  const names = Object.keys(createRuntime('/store'));
  const runtime = createRuntime('/store', Object.fromEntries(names.map((name) => [name, undefined])));
  expect(names.filter((name) => runtime[name] === undefined)).toEqual([]);
});
