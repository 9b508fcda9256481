import fc from 'fast-check';
import { expect, test } from 'vitest';
import { GobEncoder, type Typed } from '../../../rpc/gob/encoder.ts';
import {
  Boxed,
  GobError,
  type GobType,
  type GobValue,
  mapOf,
  sliceOf,
  struct,
} from '../../../rpc/gob/types.ts';
import { cut, decode, plain, vectors } from './support.ts';

test.each([
  ['booleans', 'bool'],
  ['signed integers', 'int'],
  ['unsigned integers', 'uint'],
  ['strings', 'string'],
  ['bytes', 'bytes'],
] as const)('%s are written byte for byte as Go writes them', (name, type) => {
  const hex = vectors.find((vector) => vector.name === name)?.hex as string;
  const values = decode(Buffer.from(hex, 'hex')).map((value): Typed => [type, value]);
  expect(new GobEncoder().encode(...values).toString('hex')).toBe(hex);
});

const key = fc.oneof(fc.constantFrom('__proto__', 'constructor'), fc.string());
const narrow = (value: bigint) => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

const { type: anyType } = fc.letrec<{ type: GobType }>((tie) => ({
  type: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom<GobType>('bool', 'int', 'uint', 'bytes', 'string', 'interface'),
    tie('type').map(sliceOf),
    tie('type').map((element) => mapOf('string', element)),
    fc.dictionary(key, tie('type'), { maxKeys: 3 }).map((fields) => struct('T', fields)),
  ),
}));

function valuesOf(type: GobType, boxes: number): fc.Arbitrary<GobValue> {
  if (type === 'bool') return fc.boolean();
  if (type === 'int') return fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(narrow);
  if (type === 'uint') return fc.bigInt(0n, 2n ** 64n - 1n).map(narrow);
  if (type === 'bytes') return fc.uint8Array().map((bytes) => Buffer.from(bytes));
  if (type === 'string') return fc.string({ unit: 'binary' });
  if (typeof type === 'string') {
    if (boxes === 0) return fc.constant(null);
    return fc.option(typed(boxes - 1).map(([inner, value]) => new Boxed('main.T', value, inner)));
  }
  if (type.kind === 'slice') return fc.array(valuesOf(type.element, boxes), { maxLength: 3 });
  if (type.kind === 'map') {
    return fc
      .array(fc.tuple(key, valuesOf(type.element, boxes)), { maxLength: 3 })
      .map((pairs) => new Map(pairs));
  }
  const fields = type.fields.map(([name, field]) =>
    fc.option(fc.tuple(fc.constant(name), valuesOf(field, boxes))),
  );
  return fc.tuple(...fields).map((pairs) => Object.fromEntries(pairs.filter((pair) => pair !== null)));
}

function typed(boxes: number): fc.Arbitrary<Typed> {
  return anyType.chain((type) => valuesOf(type, boxes).map((value): Typed => [type, value]));
}

test('values of any type come back from the decoder, however the stream is cut', () => {
  fc.assert(
    fc.property(
      fc.array(typed(2), { maxLength: 4 }),
      fc.array(fc.integer({ min: 1, max: 40 })),
      (values, sizes) => {
        const encoder = new GobEncoder();
        const stream = Buffer.concat([...values, ...values].map((value) => encoder.encode(value)));
        const expected = [...values, ...values].map(([, value]) => plain(value));
        expect(JSON.stringify(decode(...cut(stream, sizes)).map(plain))).toBe(JSON.stringify(expected));
      },
    ),
    { seed: 3, numRuns: 300 },
  );
});

test.each<Typed>([
  ['int', 1.5],
  ['int', 2n ** 63n],
  ['uint', -1],
  ['string', null],
  ['interface', 'bare'],
  [sliceOf('string'), [1]],
])('a %j is not made from %s', (type, value) => {
  expect(() => new GobEncoder().encode([type, value])).toThrow(GobError);
});

test('a refused value leaves the stream usable', () => {
  const encoder = new GobEncoder();
  const type = struct('T', { List: sliceOf('int') });
  expect(() => encoder.encode([type, { List: ['one'] }])).toThrow(GobError);
  expect(decode(encoder.encode([type, { List: [1] }]))).toEqual([{ List: [1] }]);
});
