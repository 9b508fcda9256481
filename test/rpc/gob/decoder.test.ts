import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ByteWriter } from '../../../rpc/gob/bytes.ts';
import { GOB_LIMITS, GobDecoder } from '../../../rpc/gob/decoder.ts';
import { GobEncoder, type Typed } from '../../../rpc/gob/encoder.ts';
import { Boxed, GobError, type GobType, type GobValue, sliceOf, struct } from '../../../rpc/gob/types.ts';
import { cut, decode, plain, vectors } from './support.ts';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const encode = (...values: Typed[]) => new GobEncoder().encode(...values);

describe.each(vectors)("Go's stream of $name", ({ hex: text, values }) => {
  const stream = hex(text);

  test('decodes whole and byte by byte', () => {
    expect(decode(stream).map(plain)).toEqual(values);
    expect(decode(...cut(stream, [1])).map(plain)).toEqual(values);
  });

  test('decodes however it is cut', () => {
    fc.assert(
      fc.property(fc.array(fc.integer({ min: 1, max: 70 })), (sizes) => {
        expect(decode(...cut(stream, sizes)).map(plain)).toEqual(values);
      }),
      { seed: 1, numRuns: 25 },
    );
  });

  test('holds back a value until its last byte', () => {
    expect(decode(stream.subarray(0, -1)).map(plain)).toEqual(values.slice(0, -1));
  });
});

test('a field named __proto__ is a field like any other', () => {
  const type: GobType = {
    kind: 'struct',
    name: 'T',
    fields: [['__proto__', struct('U', { polluted: 'bool' })]],
  };
  const [value] = decode(encode([type, JSON.parse('{"__proto__":{"polluted":true}}')]));
  expect(Object.keys(value as object)).toEqual(['__proto__']);
  expect('polluted' in (value as object)).toBe(false);
  expect('polluted' in {}).toBe(false);
});

describe('limits', () => {
  test('a value may be as large as the limit, and a larger one is refused on its length alone', () => {
    const overhead = 6;
    const largest = encode(['bytes', Buffer.alloc(GOB_LIMITS.valueBytes - overhead)]);
    expect(decode(...cut(largest, [1400]), largest)).toHaveLength(2);
    expect(() => decode(new ByteWriter().uint(GOB_LIMITS.valueBytes + 1).toBuffer())).toThrow('larger than');
  });

  test('a value cannot get past the size limit by spanning messages', () => {
    // The first message holds an interface's name and no more, so its content is due in the next.
    const first = new ByteWriter().int(8).uint(0).bytes(Buffer.alloc(3_000_000, 'a')).toBuffer();
    expect(() => decode(new ByteWriter().bytes(first).uint(3_000_000).toBuffer())).toThrow('larger than');
  });

  test('nesting is limited', () => {
    function nested(depth: number) {
      let value: GobValue = null;
      for (let level = 0; level < depth; level++) value = new Boxed('any', value, 'interface');
      return encode(['interface', value]);
    }
    expect(decode(nested(GOB_LIMITS.depth))).toHaveLength(1);
    expect(() => decode(nested(GOB_LIMITS.depth + 1))).toThrow('nested more than');
  });

  test('a type that contains itself cannot overflow the stack', () => {
    const sliceOfItself = hex('08 ff81 02 02ff82 00 00');
    const value = new ByteWriter()
      .bytes(Buffer.concat([hex('ff82 00'), Buffer.alloc(100_000, 1)]))
      .toBuffer();
    expect(() => decode(sliceOfItself, value)).toThrow('nested more than');
  });

  test('the parts of a value are limited', () => {
    const list = (length: number) => encode([sliceOf('bool'), Array(length).fill(true)]);
    expect(decode(list(GOB_LIMITS.valueParts - 10))).toHaveLength(1);
    expect(() => decode(list(GOB_LIMITS.valueParts))).toThrow('parts');
  });

  test('the number of types and the size of each are limited', () => {
    const types = (length: number) => encode(...Array.from({ length }, (): Typed => [struct('T', {}), {}]));
    expect(decode(types(GOB_LIMITS.types))).toHaveLength(GOB_LIMITS.types);
    expect(() => decode(types(GOB_LIMITS.types + 1))).toThrow('more than 256 types');
    expect(() => decode(encode([struct('T'.repeat(GOB_LIMITS.definitionBytes), {}), {}]))).toThrow(
      'definition is larger',
    );
  });
});

describe('malformed streams', () => {
  test.each([
    ['an integer of nine bytes', 'f7', 'wider than 64 bits'],
    ['an empty message', '00', 'ends in the middle'],
    ['a string longer than its message', '04 0c 00 05 61', 'ends in the middle'],
    [
      'a slice that claims 2^64 - 1 elements',
      '07 ff81 02 0204 00 00  0c ff82 00 f8ffffffffffffffff',
      'ends in the middle',
    ],
    ['an undefined type', '03 ff82 00', 'id 65 is not defined'],
    ['a new meaning for int', '06 03 02 0204 00 00', 'already taken'],
    ['a type defined twice', '07 ff81 02 0204 00 00'.repeat(2), 'already taken'],
    ['a definition of no kind', '03 ff81 00', 'exactly one kind'],
    ['bytes after a definition', '08 ff81 02 0204 00 00 00', 'after its type definition'],
    ['bytes after a value', '04 04 00 02 00', 'after its value'],
    ['a field number on an int', '03 04 01 02', 'field number'],
    ['a field past the last', '05 ff81 03 00 00  04 ff82 01 00', 'its type lacks'],
    ['an array of the wrong length', '09 ff81 01 0204 0104 00 00  05 ff82 00 01 02', 'as long as its type'],
  ])('%s is refused', (_, text, reason) => {
    expect(() => decode(hex(text))).toThrow(reason);
  });

  test('a refused stream stays refused', () => {
    const decoder = new GobDecoder();
    expect(() => decoder.push(hex('00'), () => {})).toThrow(GobError);
    expect(() => decoder.push(encode(['int', 1]), () => {})).toThrow(GobError);
  });

  test("fuzzing Go's streams gives values or a GobError, the same for any chunking", () => {
    function outcome(chunks: Buffer[]) {
      try {
        return decode(...chunks).length;
      } catch (error) {
        if (error instanceof GobError) return error.message;
        throw error;
      }
    }
    const edit = fc.tuple(fc.nat(), fc.nat(2), fc.uint8Array({ maxLength: 3 }));
    const outcomes = new Set<string>();
    fc.assert(
      fc.property(
        fc.constantFrom(...vectors),
        fc.array(edit, { minLength: 1, maxLength: 3 }),
        (vector, edits) => {
          let stream = hex(vector.hex);
          for (const [place, mode, bytes] of edits) {
            const at = place % stream.length;
            // Most edits overwrite, which keeps the framing and so reaches deeper.
            const removed = mode === 0 ? 1 : bytes.length;
            stream = Buffer.concat([stream.subarray(0, at), bytes, stream.subarray(at + removed)]);
          }
          const whole = outcome([stream]);
          outcomes.add(String(whole).replace(/[\d.e+]+/g, ''));
          return outcome(cut(stream, [1, 7])) === whole;
        },
      ),
      { seed: 2, numRuns: 3000 },
    );
    expect(outcomes.size).toBeGreaterThan(8);
  });
});
