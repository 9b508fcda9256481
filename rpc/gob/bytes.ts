import { GobError } from './types.ts';

/** An unsigned integer is one byte below 128, or else its negated byte count and then its big-endian bytes. */
export function uintWidth(firstByte: number): number {
  if (firstByte < 0x80) return 1;
  if (firstByte < 0xf8) throw new GobError('an integer is wider than 64 bits');
  return 257 - firstByte;
}

function narrow(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/** Reads gob's primitives from one whole message. */
export class ByteReader {
  readonly #bytes: Buffer;
  #offset = 0;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  get remaining(): number {
    return this.#bytes.length - this.#offset;
  }

  uint(): number | bigint {
    const first = this.#bytes.readUInt8(this.#advance(1));
    const width = uintWidth(first) - 1;
    if (width === 0) return first;
    const start = this.#advance(width);
    return narrow(BigInt(`0x${this.#bytes.toString('hex', start, start + width)}`));
  }

  /** The lowest bit says whether the rest is complemented. */
  int(): number | bigint {
    const bits = BigInt(this.uint());
    return narrow(bits & 1n ? ~(bits >> 1n) : bits >> 1n);
  }

  /** A float travels as an unsigned integer with its bytes reversed. */
  float(): number {
    const bits = Buffer.alloc(8);
    bits.writeBigUInt64BE(BigInt(this.uint()));
    return bits.readDoubleLE();
  }

  bytes(): Buffer {
    const start = this.#advance(Number(this.uint()));
    return this.#bytes.subarray(start, this.#offset);
  }

  #advance(count: number): number {
    if (count > this.remaining) throw new GobError('a message ends in the middle of a value');
    this.#offset += count;
    return this.#offset - count;
  }
}

/** Collects gob's primitives. */
export class ByteWriter {
  readonly #parts: Uint8Array[] = [];

  uint(value: number | bigint): this {
    if (value < 0x80) {
      this.#parts.push(Uint8Array.of(Number(value)));
    } else {
      const hex = value.toString(16);
      const digits = Buffer.from(hex.length % 2 ? `0${hex}` : hex, 'hex');
      this.#parts.push(Uint8Array.of(256 - digits.length), digits);
    }
    return this;
  }

  int(value: number | bigint): this {
    const bits = BigInt(value);
    return this.uint(bits < 0n ? (~bits << 1n) | 1n : bits << 1n);
  }

  /** Writes the length and then the bytes, which is also how a message is framed. */
  bytes(value: Uint8Array): this {
    this.uint(value.length).#parts.push(value);
    return this;
  }

  toBuffer(): Buffer {
    return Buffer.concat(this.#parts);
  }
}
