import { sleep } from '#common';
import { acquireAll, type Allowance } from '#leaky-bucket';
import type { JournalPoints, Rows } from '#readings';
import { NEIGHBOURS } from '#registers';
import type { Connection, Span, Store } from '#storage';
import type { Cache, RowTier } from './cache';

const SPANS_PER_REQUEST = 200;
/** Bounds a reply to a few megabytes. */
const ROWS_PER_REQUEST = 50_000;
/** A minute of the journal is reckoned to hold a reading every ten seconds. */
const JOURNAL_POINTS_PER_MINUTE = 6;
/** A look-up gives a few rows at most, and so many cost InfluxDB as much as reading one series. */
const LOOKUPS_PER_READ = 4;
/** The next reading's own neighbours are needed too, when its step changes. */
const READINGS_PER_LOOKUP = NEIGHBOURS + 1;
/** A live batch may have to wait for one step of backfill, so a step's rounds each read this much at most. */
const STEP = { reads: 500, rows: 50_000 };

export interface RegisterSpan extends Span {
  readonly field: number;
  readonly end: 'first' | 'last';
}

/** What the cache lacks for a computation. */
export interface Missing {
  readonly rows: Span[];
  /** These are expected to hold few rows, however long they are. So are `events`. */
  readonly sparseRows: Span[];
  readonly events: Span[];
  readonly registers: RegisterSpan[];
  /** How many minutes of registers' contexts are to be read, or have been worked through. */
  contextMinutes: number;
}

export const nothingMissing = (): Missing => ({
  rows: [],
  sparseRows: [],
  events: [],
  registers: [],
  contextMinutes: 0,
});

/** Spans with equal bounds can share a statement, which is narrowest if their tags are alike. */
const byBoundsAndKey = (a: Span, b: Span): number =>
  a.from - b.from || a.to - b.to || (a.series.key < b.series.key ? -1 : 1);

const rowsIn = ({ from, to }: Span): number => (to === Infinity ? 0 : to - from);

/** Fills the cache from InfluxDB, in batches, at the read rate. */
export class CacheReader {
  seriesRead = 0;

  constructor(
    private readonly store: Store,
    private readonly connection: Connection,
    private readonly cache: Cache,
    private readonly allowance: Allowance,
  ) {}

  /** Tells whether one round of a step of backfill should take on no more reads than these. */
  fillsAStep({ rows, sparseRows, events, registers, contextMinutes }: Missing): boolean {
    const lookups = sparseRows.length + events.length + registers.length;
    return contextMinutes >= STEP.rows || this.isEnough(rows, lookups / LOOKUPS_PER_READ, 1);
  }

  journalFillsAStep(spans: readonly Span[]): boolean {
    return this.isEnough(spans, 0, JOURNAL_POINTS_PER_MINUTE);
  }

  async fetch(tier: number, missing: Missing): Promise<void> {
    const { cache, connection } = this;
    // Contexts take long to work through, so other work gets its turn even if nothing is read.
    if (missing.contextMinutes > 0) await sleep(connection.clock, 0, connection.signal);
    for (const spans of this.requestsOf(missing.rows, rowsIn)) await this.fetchRows(tier, spans, 1);
    for (const spans of this.requestsOf(missing.sparseRows))
      await this.fetchRows(tier, spans, LOOKUPS_PER_READ);
    for (const spans of this.requestsOf(missing.events))
      await this.fetchRows('events', spans, LOOKUPS_PER_READ);
    for (const spans of this.lookupsOf(missing.registers)) {
      const { field, end } = spans[0];
      const read = (): Promise<Rows[]> =>
        this.store.readEnds(0, field, end, READINGS_PER_LOOKUP, spans);
      const fill = (): Promise<void> =>
        cache.fill(0, spans, read, (known, { from, to }, found) => {
          // A full answer says nothing of what lies beyond its farthest reading.
          const { minutes } = found;
          if (minutes.length < READINGS_PER_LOOKUP) known.learnReadings(field, from, to, found);
          else if (end === 'last') known.learnReadings(field, minutes[0], to, found);
          else known.learnReadings(field, from, minutes[minutes.length - 1] + 1, found);
        });
      await this.paced(spans, fill, LOOKUPS_PER_READ);
    }
  }

  /** Reads without the cache, and gives each span with its rows. */
  async readPast<S extends Span>(tier: RowTier, all: S[]): Promise<[S, Rows][]> {
    const answers: [S, Rows][] = [];
    for (const spans of this.requestsOf(all, rowsIn)) {
      const rows = await this.paced(spans, () => this.store.read(tier, spans));
      spans.forEach((span, index) => answers.push([span, rows[index]]));
    }
    return answers;
  }

  /** Likewise for the journal. Its answers are large, so only one request's are held at a time. */
  async *readJournalPast<S extends Span>(all: S[]): AsyncGenerator<[S, JournalPoints]> {
    for (const spans of this.requestsOf(all, (span) => rowsIn(span) * JOURNAL_POINTS_PER_MINUTE)) {
      const points = await this.paced(spans, () => this.store.readJournal(spans));
      for (const [index, span] of spans.entries()) yield [span, points[index]];
    }
  }

  /** Likewise, gives each span with its field's value at one end, if it has any. */
  async readEnds<S extends RegisterSpan>(tier: number, all: S[]): Promise<[S, Rows][]> {
    const answers: [S, Rows][] = [];
    for (const spans of this.lookupsOf(all)) {
      const { field, end } = spans[0];
      const read = (): Promise<Rows[]> => this.store.readEnds(tier, field, end, 1, spans);
      const rows = await this.paced(spans, read, LOOKUPS_PER_READ);
      spans.forEach((span, index) => answers.push([span, rows[index]]));
    }
    return answers;
  }

  async fetchJournal(missing: Span[]): Promise<void> {
    for (const spans of this.requestsOf(
      missing,
      (span) => rowsIn(span) * JOURNAL_POINTS_PER_MINUTE,
    )) {
      await this.paced(spans, () =>
        this.cache.fillJournal(spans, () => this.store.readJournal(spans)),
      );
    }
  }

  private isEnough(spans: readonly Span[], otherReads: number, rowsPerMinute: number): boolean {
    if (spans.length + otherReads >= Math.min(STEP.reads, this.allowance.largestGrant)) return true;
    let minutes = 0;
    for (const span of spans) minutes += rowsIn(span);
    return minutes * rowsPerMinute >= STEP.rows;
  }

  private fetchRows(tier: RowTier, spans: Span[], spansPerRead: number): Promise<void> {
    const read = (): Promise<Rows[]> => this.store.read(tier, spans);
    const fill = (): Promise<void> =>
      this.cache.fill(tier, spans, read, (known, { from, to }, got) =>
        known.replace(from, to, got),
      );
    return this.paced(spans, fill, spansPerRead);
  }

  /** Each request is for one end of one field. */
  private *lookupsOf<S extends RegisterSpan>(spans: S[]): Generator<S[]> {
    for (const field of new Set(spans.map((span) => span.field))) {
      for (const end of ['first', 'last']) {
        yield* this.requestsOf(spans.filter((span) => span.field === field && span.end === end));
      }
    }
  }

  private *requestsOf<S extends Span>(
    spans: S[],
    rowsOf: (span: Span) => number = () => 1,
  ): Generator<S[]> {
    const most = Math.min(SPANS_PER_REQUEST, this.allowance.largestGrant);
    let request: S[] = [];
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

  private paced<T>(spans: readonly Span[], read: () => Promise<T>, spansPerRead = 1): Promise<T> {
    const reads = Math.ceil(spans.length / spansPerRead);
    this.seriesRead += reads;
    return this.connection.retry('reads', read, () =>
      acquireAll(this.allowance, reads, this.connection.signal),
    );
  }
}
