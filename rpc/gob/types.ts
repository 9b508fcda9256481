export type ScalarKind = 'bool' | 'int' | 'uint' | 'float' | 'bytes' | 'string' | 'complex' | 'interface';

/** The shape of a Go value. A stream names inner types by id, so the decoder sets `Id` to `number`. */
export type GobType<Id = never> =
  | ScalarKind
  | { kind: 'slice'; element: GobType<Id> | Id; fixedLength?: number }
  | { kind: 'map'; key: GobType<Id> | Id; element: GobType<Id> | Id }
  | { kind: 'struct'; name: string; fields: readonly (readonly [name: string, type: GobType<Id> | Id])[] };

/**
 * A decoded value. Integers past 2^53 are bigints, a complex number is a pair, and a nil interface is null.
 * Maps are `Map`s and structs have no prototype, so no key from the wire can reach `Object.prototype`.
 */
export type GobValue =
  | null
  | boolean
  | number
  | bigint
  | string
  | Buffer
  | GobValue[]
  | Map<GobValue, GobValue>
  | Boxed
  | GobStruct;

/** Go leaves out the fields that hold their zero value. */
export type GobStruct = { [field: string]: GobValue | undefined };

/** The content of a Go interface, under the name that both sides registered its type with. */
export class Boxed {
  readonly name: string;
  readonly value: GobValue;
  /** Needed to encode. A decoded value has none. */
  readonly type: GobType | undefined;

  constructor(name: string, value: GobValue, type?: GobType) {
    this.name = name;
    this.value = value;
    this.type = type;
  }
}

/** Its message never quotes the stream, which carries credentials. */
export class GobError extends Error {
  override readonly name = 'GobError';
}

/** The predefined types. A type's id is its position plus one. */
export const SCALARS: readonly ScalarKind[] = [
  'bool',
  'int',
  'uint',
  'float',
  'bytes',
  'string',
  'complex',
  'interface',
];

/** Ids below this are reserved. */
export const LOWEST_USER_ID = 64;

export function sliceOf(element: GobType): GobType {
  return { kind: 'slice', element };
}

export function mapOf(key: GobType, element: GobType): GobType {
  return { kind: 'map', key, element };
}

export function struct(name: string, fields: Record<string, GobType>): GobType {
  return { kind: 'struct', name, fields: Object.entries(fields) };
}

export function isStruct(value: GobValue | undefined): value is GobStruct {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || prototype === Object.prototype;
}

const CommonType = struct('CommonType', { Name: 'string', Id: 'int' });
const selfEncoding = struct('gobEncoderType', { CommonType });

/** A type definition is itself sent as a value of this type, with one field set. */
export const TYPE_DEFINITION: GobType = struct('wireType', {
  ArrayT: struct('arrayType', { CommonType, Elem: 'int', Len: 'int' }),
  SliceT: struct('sliceType', { CommonType, Elem: 'int' }),
  StructT: struct('structType', {
    CommonType,
    Field: sliceOf(struct('fieldType', { Name: 'string', Id: 'int' })),
  }),
  MapT: struct('mapType', { CommonType, Key: 'int', Elem: 'int' }),
  GobEncoderT: selfEncoding,
  BinaryMarshalerT: selfEncoding,
  TextMarshalerT: selfEncoding,
});
