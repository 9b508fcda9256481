/** A value and its past, on the simulation's true time. */
export class Timeline<Value> {
  readonly #now: () => number;
  readonly #changes: { at: number; value: Value }[];

  constructor(now: () => number, first: Value) {
    this.#now = now;
    this.#changes = [{ at: Number.NEGATIVE_INFINITY, value: first }];
  }

  get value() {
    return this.#changes.at(-1).value;
  }

  /** Returns whether that is a change. */
  set(value: Value) {
    if (value === this.value) return false;
    this.#changes.push({ at: this.#now(), value });
    return true;
  }

  at(time: number) {
    return this.#changes.findLast(({ at }) => at <= time).value;
  }

  /** When the value that it had at this time was set. */
  since(time: number) {
    return this.#changes.findLast(({ at }) => at <= time).at;
  }

  changedSince(time: number) {
    return this.#changes.filter(({ at }) => at >= time).map(({ at }) => at);
  }

  /** Every value that it had between two times. */
  between(from: number, to: number) {
    const later = this.#changes.filter(({ at }) => from < at && at <= to);
    return [this.at(from), ...later.map(({ value }) => value)];
  }

  /** The stretches between two times in which it had this value. */
  spans(wanted: Value, from: number, to: number) {
    return this.#changes
      .map(({ at, value }, index) => ({
        value,
        from: Math.max(at, from),
        to: Math.min(this.#changes[index + 1]?.at ?? to, to),
      }))
      .filter((span) => span.value === wanted && span.from <= span.to);
  }

  was(wanted: Value, from: number, to = this.#now()) {
    return this.spans(wanted, from, to).length > 0;
  }
}
