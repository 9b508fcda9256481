import { type Clock, monotonicNow } from '../../support/clock.ts';
import { createMutex } from '../../support/promises.ts';
import type { Entry, LedgerData } from './format.ts';
import type { Mark } from './marks.ts';

export type NewEntry = Omit<Entry, 'at'>;

function isOpen(entry: Entry): boolean {
  return entry.state !== 'gone';
}

/** When this process last changed an entry, in monotonic time. A rollback opens the create's entries again. */
const changeTimes = new WeakMap<Entry, number>();

/** One machine's record of what it made and what it borrowed. Every change is stored before it resolves. */
export class Ledger {
  readonly data: LedgerData;
  readonly #clock: Clock;
  readonly #store: (data: LedgerData) => Promise<void>;
  readonly #writing = createMutex();
  readonly #opened: { date: number; monotonic: number };

  constructor(data: LedgerData, clock: Clock, store: (data: LedgerData) => Promise<void> = async () => {}) {
    this.data = data;
    this.#clock = clock;
    this.#store = store;
    this.#opened = { date: clock.now(), monotonic: monotonicNow(clock) };
  }

  get mark(): Mark {
    const { owner, installation, pool } = this.data;
    return { owner, installation, pool };
  }

  /** The entries of one kind that are not known to be gone. */
  open(kind: Entry['kind'], origin?: Entry['origin']): Entry[] {
    return this.data.entries.filter(
      (entry) => entry.kind === kind && isOpen(entry) && (!origin || entry.origin === origin),
    );
  }

  find(kind: Entry['kind'], id: string, datacenterId?: string): Entry | undefined {
    return this.open(kind).find(
      (entry) => entry.id === id && (!datacenterId || entry.datacenterId === datacenterId),
    );
  }

  /** When the entry last changed, in monotonic time. For another process's change, only its date can tell. */
  changedAt(entry: Entry): number {
    const ageWhenOpened = Math.max(0, this.#opened.date - Date.parse(entry.at));
    return changeTimes.get(entry) ?? this.#opened.monotonic - ageWhenOpened;
  }

  async add(fresh: NewEntry): Promise<Entry> {
    const entry = { ...fresh, at: this.#now() };
    changeTimes.set(entry, monotonicNow(this.#clock));
    this.data.entries.push(entry);
    await this.#save();
    return entry;
  }

  /** Adds a resource unless it is recorded already. */
  async include(fresh: NewEntry & { id: string }): Promise<Entry> {
    return this.find(fresh.kind, fresh.id, fresh.datacenterId) ?? (await this.add(fresh));
  }

  async update(entry: Entry, change: Partial<NewEntry>): Promise<void> {
    Object.assign(entry, change, { at: this.#now() });
    changeTimes.set(entry, monotonicNow(this.#clock));
    await this.#save();
  }

  async advance(change: Pick<LedgerData, 'phase' | 'outcome' | 'built'>): Promise<void> {
    Object.assign(this.data, change);
    await this.#save();
  }

  #now(): string {
    return new Date(this.#clock.now()).toISOString();
  }

  /** Steps run side by side; their writes must not overtake each other. */
  #save(): Promise<void> {
    this.data.revision += 1;
    return this.#writing(() => this.#store(this.data));
  }
}
