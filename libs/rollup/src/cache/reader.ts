import { acquireAll, type Allowance } from '#leaky-bucket';
import { type Rows, type Tier } from '#readings';
import type { Connection, RegisterReading, Span, Store } from '#storage';
import type { Cache } from './cache';
import type { JournalCache } from './journal-cache';

const SPANS_PER_REQUEST = 200;
/** Bounds a reply to a few megabytes. */
const ROWS_PER_REQUEST = 50_000;
/** A minute of the journal is reckoned to hold a reading every ten seconds. */
const JOURNAL_POINTS_PER_MINUTE = 6;

export interface RegisterSpan extends Span {
  readonly field: number;
  readonly end: 'first' | 'last';
}

export interface RowSpan extends Span {
  /** It is expected to hold few rows, however long it is. */
  readonly sparse?: boolean;
}

/** What the cache lacks for a computation. */
export interface Missing {
  readonly rows: RowSpan[];
  readonly registers: RegisterSpan[];
  readonly hints: Span[];
  /** How many minutes of `rows` are the context of registers. */
  contextMinutes: number;
}

/** Spans with equal bounds can share a statement, which is narrowest if their tags are alike. */
const byBoundsAndKey = (a: Span, b: Span): number =>
  a.from - b.from || a.to - b.to || (a.series.key < b.series.key ? -1 : 1);

const rowsIn = ({ from, to, sparse }: RowSpan): number =>
  to === Infinity || sparse ? 0 : to - from;

/** Fills the cache from InfluxDB, in batches, at the read rate. */
export class Reader {
  seriesRead = 0;

  constructor(
    private readonly store: Store,
    private readonly connection: Connection,
    private readonly cache: Cache,
    private readonly allowance: Allowance,
  ) {}

  async fetch(tier: number, { rows, registers, hints }: Missing): Promise<void> {
    const { cache, store } = this;
    for (const spans of this.requestsOf(rows, rowsIn)) {
      const read = (): Promise<Rows[]> => store.read(tier, spans);
      await this.paced(spans, () =>
        cache.fill(tier, spans, read, (known, { from, to }, got) => known.replace(from, to, got)),
      );
    }
    for (const [span, found] of hints.length > 0 ? await this.readPast('hints', hints) : []) {
      cache.notesOf(span.series.key).learnHints(span, found);
    }
    for (const field of new Set(registers.map((span) => span.field))) {
      for (const end of ['first', 'last'] as const) {
        const alike = registers.filter((span) => span.field === field && span.end === end);
        for (const spans of this.requestsOf(alike, () => 1)) {
          await this.paced(spans, () => this.fetchRegisters(field, end, spans));
        }
      }
    }
  }

  /** Reads without the cache, and gives each span with its rows. */
  async readPast(tier: Exclude<Tier, 'journal'>, missing: Span[]): Promise<[Span, Rows][]> {
    const answers: [Span, Rows][] = [];
    for (const spans of this.requestsOf(missing, () => 1)) {
      await this.paced(spans, async () => {
        const rows = await this.store.read(tier, spans);
        spans.forEach((span, index) => answers.push([span, rows[index]]));
      });
    }
    return answers;
  }

  async fetchJournal(journal: JournalCache, missing: Span[]): Promise<void> {
    for (const spans of this.requestsOf(
      missing,
      (span) => rowsIn(span) * JOURNAL_POINTS_PER_MINUTE,
    )) {
      await this.paced(spans, () => journal.fill(spans, () => this.store.readJournal(spans)));
    }
  }

  private fetchRegisters(field: number, end: 'first' | 'last', spans: Span[]): Promise<void> {
    const read = (): Promise<(RegisterReading | undefined)[]> =>
      this.store.readRegister(field, end, spans);
    return this.cache.fill(0, spans, read, (known, { from, to }, found) => {
      // The answer says nothing of what lies beyond the reading that it found.
      if (end === 'first') known.learnRegister(field, from, found ? found.minute + 1 : to, found);
      else known.learnRegister(field, found?.minute ?? from, to, found);
    });
  }

  private *requestsOf(spans: Span[], rowsOf: (span: Span) => number): Generator<Span[]> {
    const most = Math.min(SPANS_PER_REQUEST, this.allowance.largestGrant);
    let request: Span[] = [];
    let rows = 0;
    for (const span of spans.sort(byBoundsAndKey)) {
      request.push(span);
      rows += rowsOf(span);
      if (request.length < most && rows < ROWS_PER_REQUEST) continue;
      yield request;
      request = [];
      rows = 0;
    }
    if (request.length > 0) yield request;
  }

  private paced(spans: readonly Span[], read: () => Promise<void>): Promise<void> {
    this.seriesRead += spans.length;
    return this.connection.retry('reads', read, () =>
      acquireAll(this.allowance, spans.length, this.connection.signal),
    );
  }
}
