import { ByteReader, uintWidth } from './bytes.ts';
import {
  Boxed,
  GobError,
  type GobStruct,
  type GobType,
  type GobValue,
  LOWEST_USER_ID,
  SCALARS,
  TYPE_DEFINITION,
} from './types.ts';

export const GOB_LIMITS = {
  /** Of one top-level value, with the type definitions that come with it. */
  valueBytes: 4 * 1024 * 1024,
  /** Fields, elements and keys in one value. One byte on the wire can cost a whole object in memory. */
  valueParts: 100_000,
  depth: 32,
  /** Per stream. Definitions are kept for as long as it lasts, so their size is bounded too. */
  types: 256,
  definitionBytes: 16 * 1024,
} as const;

type WireType = GobType<number>;

/** Decoding that pauses, at `yield`, until more of the stream has come. */
type Reading<T> = Generator<void, T, void>;

/** A decoded `TYPE_DEFINITION`. */
interface Definition {
  ArrayT?: { Elem?: number; Len?: number };
  SliceT?: { Elem?: number };
  StructT?: { Field?: { Name?: string; Id?: number }[] };
  MapT?: { Key?: number; Elem?: number };
}

function typeFrom(definition: Definition): WireType {
  if (Object.keys(definition).length !== 1)
    throw new GobError('a type definition must be of exactly one kind');
  const { ArrayT, SliceT, StructT, MapT } = definition;
  if (ArrayT) return { kind: 'slice', element: Number(ArrayT.Elem), fixedLength: Number(ArrayT.Len ?? 0) };
  if (SliceT) return { kind: 'slice', element: Number(SliceT.Elem) };
  if (MapT) return { kind: 'map', key: Number(MapT.Key), element: Number(MapT.Elem) };
  if (StructT) {
    const fields = (StructT.Field ?? []).map(({ Name = '', Id }) => [Name, Number(Id)] as const);
    return { kind: 'struct', name: '', fields };
  }
  // The remaining kinds encode themselves, as opaque bytes.
  return 'bytes';
}

/**
 * Decodes one gob stream by the types that it defines, however it is cut into chunks.
 * A value may span messages, because Go ends a message wherever it defines a type inside an interface.
 */
export class GobDecoder {
  readonly #types = new Map<number, WireType>(SCALARS.map((kind, index) => [index + 1, kind]));
  #unread: Buffer[] = [];
  #unreadBytes = 0;
  #message = new ByteReader(Buffer.alloc(0));
  #reading = this.#readTopLevel();
  #valueBytes = 0;
  #valueParts = 0;
  #failure: unknown;

  /** Hands over each value that the chunk completes. After a `GobError` the stream stays refused. */
  push(chunk: Buffer, onValue: (value: GobValue) => void): void {
    if (this.#failure) throw this.#failure;
    this.#unread.push(chunk);
    this.#unreadBytes += chunk.length;
    try {
      for (let step = this.#reading.next(); step.done; step = this.#reading.next()) {
        this.#reading = this.#readTopLevel();
        onValue(step.value);
      }
    } catch (error) {
      this.#failure = error;
      throw error;
    }
  }

  *#take(count: number): Reading<Buffer> {
    while (this.#unreadBytes < count) yield;
    const [first] = this.#unread;
    const all = first && this.#unread.length === 1 ? first : Buffer.concat(this.#unread);
    this.#unread = all.length > count ? [all.subarray(count)] : [];
    this.#unreadBytes -= count;
    return all.subarray(0, count);
  }

  *#nextMessage(): Reading<void> {
    const first = yield* this.#take(1);
    const rest = yield* this.#take(uintWidth(first.readUInt8()) - 1);
    const length = Number(new ByteReader(Buffer.concat([first, rest])).uint());
    this.#valueBytes += length;
    if (this.#valueBytes > GOB_LIMITS.valueBytes) {
      throw new GobError(`a value is larger than ${GOB_LIMITS.valueBytes} bytes`);
    }
    this.#message = new ByteReader(yield* this.#take(length));
  }

  *#readTopLevel(): Reading<GobValue> {
    this.#valueBytes = 0;
    this.#valueParts = 0;
    const type = yield* this.#readType(false);
    const value = yield* this.#readStandalone(type, 0);
    if (this.#message.remaining > 0) throw new GobError('a message goes on after its value');
    return value;
  }

  /** Reads any definitions, which have negative ids, up to the id of the value that follows. */
  *#readType(inInterface: boolean): Reading<WireType> {
    for (;;) {
      if (this.#message.remaining === 0) yield* this.#nextMessage();
      const id = Number(this.#message.int());
      if (id >= 0) return this.#resolve(id);
      yield* this.#readDefinition(-id);
      if (this.#message.remaining === 0) continue;
      if (!inInterface) throw new GobError('a message goes on after its type definition');
      // Inside another interface the next message is embedded in this one. Skip its length.
      this.#message.uint();
    }
  }

  *#readDefinition(id: number): Reading<void> {
    if (id < LOWEST_USER_ID || this.#types.has(id)) throw new GobError(`type id ${id} is already taken`);
    if (this.#types.size - SCALARS.length >= GOB_LIMITS.types) {
      throw new GobError(`the stream defines more than ${GOB_LIMITS.types} types`);
    }
    const before = this.#message.remaining;
    const definition = yield* this.#read(TYPE_DEFINITION, 0);
    if (before - this.#message.remaining > GOB_LIMITS.definitionBytes) {
      throw new GobError(`a type definition is larger than ${GOB_LIMITS.definitionBytes} bytes`);
    }
    this.#types.set(id, typeFrom(definition as Definition));
  }

  #resolve(reference: WireType | number): WireType {
    const type = typeof reference === 'number' ? this.#types.get(reference) : reference;
    if (!type) throw new GobError(`type id ${reference} is not defined`);
    return type;
  }

  /** At the top level and in an interface, anything but a struct comes after a zero byte. */
  *#readStandalone(type: WireType, depth: number): Reading<GobValue> {
    const isStruct = typeof type === 'object' && type.kind === 'struct';
    if (!isStruct && this.#message.uint() !== 0) throw new GobError('a lone value has a field number');
    return yield* this.#read(type, depth);
  }

  *#read(reference: WireType | number, depth: number): Reading<GobValue> {
    if (depth > GOB_LIMITS.depth) throw new GobError(`a value is nested more than ${GOB_LIMITS.depth} deep`);
    if (++this.#valueParts > GOB_LIMITS.valueParts) {
      throw new GobError(`a value has more than ${GOB_LIMITS.valueParts} parts`);
    }
    const type = this.#resolve(reference);
    switch (type) {
      case 'bool':
        return this.#message.uint() !== 0;
      case 'int':
        return this.#message.int();
      case 'uint':
        return this.#message.uint();
      case 'float':
        return this.#message.float();
      case 'complex':
        return [this.#message.float(), this.#message.float()];
      case 'bytes':
        return this.#message.bytes();
      case 'string':
        return this.#message.bytes().toString();
      case 'interface':
        return yield* this.#readInterface(depth + 1);
    }
    if (type.kind === 'struct') return yield* this.#readStruct(type.fields, depth + 1);

    // Nothing is allocated from this count: a false one runs into the end of the message.
    const count = Number(this.#message.uint());
    if (type.kind === 'map') {
      const map = new Map<GobValue, GobValue>();
      for (let index = 0; index < count; index++) {
        map.set(yield* this.#read(type.key, depth + 1), yield* this.#read(type.element, depth + 1));
      }
      return map;
    }
    if (count !== (type.fixedLength ?? count)) throw new GobError('an array is not as long as its type says');
    const elements: GobValue[] = [];
    while (elements.length < count) elements.push(yield* this.#read(type.element, depth + 1));
    return elements;
  }

  *#readStruct(fields: readonly (readonly [string, WireType | number])[], depth: number): Reading<GobStruct> {
    const value: GobStruct = Object.create(null);
    for (let index = -1; ; ) {
      const delta = Number(this.#message.uint());
      if (delta === 0) return value;
      index += delta;
      const field = fields[index];
      if (!field) throw new GobError('a struct has a field that its type lacks');
      value[field[0]] = yield* this.#read(field[1], depth);
    }
  }

  *#readInterface(depth: number): Reading<Boxed | null> {
    const name = this.#message.bytes().toString();
    if (name === '') return null;
    const type = yield* this.#readType(true);
    // The content's length. It stops short at the first embedded definition, so it cannot be checked.
    this.#message.uint();
    return new Boxed(name, yield* this.#readStandalone(type, depth));
  }
}
