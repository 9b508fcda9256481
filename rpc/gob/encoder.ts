import { ByteWriter } from './bytes.ts';
import {
  Boxed,
  GobError,
  type GobStruct,
  type GobType,
  type GobValue,
  isStruct,
  LOWEST_USER_ID,
  SCALARS,
  TYPE_DEFINITION,
} from './types.ts';

export type Typed = readonly [type: GobType, value: GobValue];

function isInteger(value: GobValue, wrap: (bits: number, value: bigint) => bigint): value is number | bigint {
  if (typeof value !== 'bigint' && !(typeof value === 'number' && Number.isInteger(value))) return false;
  return wrap(64, BigInt(value)) === BigInt(value);
}

/** Encodes one gob stream. It writes no floats or complex numbers, which the plugin protocol never sends. */
export class GobEncoder {
  readonly #ids = new Map<GobType, number>(SCALARS.map((kind, index) => [kind, index + 1]));
  #nextId = LOWEST_USER_ID + 1;
  #unsentDefinitions: Buffer[] = [];

  /**
   * Returns the bytes of all the values, or throws and leaves the stream usable.
   * New types are defined first, those inside interfaces too, so a value is always a single message.
   */
  encode(...values: Typed[]): Buffer {
    const messages = values.map(([type, value]) =>
      this.#writeStandalone(new ByteWriter().int(this.#idOf(type)), type, value).toBuffer(),
    );
    const out = new ByteWriter();
    for (const message of [...this.#unsentDefinitions, ...messages]) out.bytes(message);
    this.#unsentDefinitions = [];
    return out.toBuffer();
  }

  #idOf(type: GobType): number {
    const known = this.#ids.get(type);
    if (known !== undefined) return known;
    const id = this.#nextId++;
    this.#ids.set(type, id);
    const definition = this.#write(new ByteWriter().int(-id), TYPE_DEFINITION, this.#define(type, id));
    this.#unsentDefinitions.push(definition.toBuffer());
    return id;
  }

  #define(type: GobType, Id: number): GobStruct {
    if (typeof type === 'string') throw new GobError(`${type} is not a gob type`);
    switch (type.kind) {
      case 'slice':
        return { SliceT: { CommonType: { Id }, Elem: this.#idOf(type.element) } };
      case 'map':
        return { MapT: { CommonType: { Id }, Key: this.#idOf(type.key), Elem: this.#idOf(type.element) } };
      case 'struct': {
        const Field = type.fields.map(([Name, field]) => ({ Name, Id: this.#idOf(field) }));
        return { StructT: { CommonType: { Name: type.name, Id }, Field } };
      }
    }
  }

  #writeStandalone(out: ByteWriter, type: GobType, value: GobValue): ByteWriter {
    if (typeof type === 'string' || type.kind !== 'struct') out.uint(0);
    return this.#write(out, type, value);
  }

  #write(out: ByteWriter, type: GobType, value: GobValue): ByteWriter {
    if (typeof type === 'string') {
      if (type === 'bool' && typeof value === 'boolean') return out.uint(Number(value));
      if (type === 'int' && isInteger(value, BigInt.asIntN)) return out.int(value);
      if (type === 'uint' && isInteger(value, BigInt.asUintN)) return out.uint(value);
      if (type === 'bytes' && Buffer.isBuffer(value)) return out.bytes(value);
      if (type === 'string' && typeof value === 'string') return out.bytes(Buffer.from(value));
      if (type === 'interface' && value === null) return out.uint(0);
      if (type === 'interface' && value instanceof Boxed && value.type) {
        const content = this.#writeStandalone(new ByteWriter(), value.type, value.value);
        return out.bytes(Buffer.from(value.name)).int(this.#idOf(value.type)).bytes(content.toBuffer());
      }
    } else if (type.kind === 'slice' && Array.isArray(value)) {
      out.uint(value.length);
      for (const element of value) this.#write(out, type.element, element);
      return out;
    } else if (type.kind === 'map' && value instanceof Map) {
      out.uint(value.size);
      for (const [key, element] of value) this.#write(this.#write(out, type.key, key), type.element, element);
      return out;
    } else if (type.kind === 'struct' && isStruct(value)) {
      let previous = -1;
      for (const [index, [name, fieldType]] of type.fields.entries()) {
        const field = Object.hasOwn(value, name) ? value[name] : undefined;
        if (field === undefined) continue;
        this.#write(out.uint(index - previous), fieldType, field);
        previous = index;
      }
      return out.uint(0);
    }
    const wanted = typeof type === 'string' ? type : type.kind;
    throw new GobError(`cannot send this ${typeof value} as a Go ${wanted}`);
  }
}
