const hexDigits = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));

/** A seeded source of ids, whose whole state is one number. */
export class Ids {
  state: number;

  constructor(seed: number) {
    this.state = seed | 0;
  }

  /** An unsigned 32-bit number: a counter, scrambled one-to-one. */
  next(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  }

  hex(): string {
    const bits = this.next();
    return `${hexDigits[bits >>> 24]}${hexDigits[(bits >>> 16) & 255]}${hexDigits[(bits >>> 8) & 255]}${hexDigits[bits & 255]}`;
  }

  uuid(): string {
    const [a, b, c, d] = [this.hex(), this.hex(), this.hex(), this.hex()];
    return [a, b.slice(4), `4${b.slice(0, 3)}`, `a${c.slice(0, 3)}`, c.slice(4) + d].join('-');
  }
}
