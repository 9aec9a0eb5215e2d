import { sleep } from '#common';
import { acquireAll, type Allowance } from '#leaky-bucket';
import type { Layout, Rows, Series } from '#readings';
import { NEIGHBOURS } from '#registers';
import type { Connection, Span, Store } from '#storage';
import type { Cache } from './cache';
import type { RowTier } from './cached-series';
import { type EndSpan, Round } from './round';

/** What it costs InfluxDB to read a kind of span. `reads` counts towards the read rate. */
interface Cost {
  readonly reads: number;
  readonly rowsPerMinute: number;
}

const ROWS: Cost = { reads: 1, rowsPerMinute: 1 };
/** A minute of the journal is reckoned to hold a reading every ten seconds. */
const JOURNAL: Cost = { reads: 1, rowsPerMinute: 6 };
/** A look-up gives a few rows at most. */
const LOOKUP: Cost = { reads: 1 / 4, rowsPerMinute: 0 };

/** These limits bound a reply to a few megabytes. */
const REQUEST = { spans: 200, rows: 50_000 };
/** A live batch may have to wait for one step of backfill, so a step's rounds each read this much at most. */
const STEP = { reads: 500, rows: 50_000 };
/** When many registers glitch at once they take turns, which bounds memory and each round's time. */
const MOST_WORK = 250_000;
/** The next reading's own neighbours are needed too, when its step changes. */
const READINGS_PER_LOOKUP = NEIGHBOURS + 1;

/** Spans with equal bounds can share a statement, which is narrowest if their tags are alike. */
const byBoundsAndKey = (a: Span, b: Span): number =>
  a.from - b.from || a.to - b.to || (a.series.key < b.series.key ? -1 : 1);

const rowsIn = ({ from, to }: Span, { rowsPerMinute }: Cost): number =>
  to === Infinity || rowsPerMinute === 0 ? 0 : (to - from) * rowsPerMinute;

export interface RoundOptions<Task> {
  /** The tier that is computed from. */
  readonly tier: number;
  readonly readAhead?: boolean;
  /** With this, the tasks that would make a round too long for one step are put here, and left undone. */
  readonly deferred?: Task[] | undefined;
}

/** Fills the cache from InfluxDB, in batches, at the read rate. */
export class CacheReader {
  seriesRead = 0;
  /** How many series were computed with no read. */
  cacheHits = 0;

  constructor(
    private readonly layout: Layout,
    private readonly store: Store,
    private readonly connection: Connection,
    private readonly cache: Cache,
    private readonly allowance: Allowance,
  ) {}

  /**
   * Gives a result for each task, in any order. `attempt` gives undefined if it has asked its round
   * for something that the cache lacks, and is called again once that has been read.
   */
  async inRounds<Task extends { readonly series: Series }, Result>(
    tasks: readonly Task[],
    attempt: (task: Task, round: Round) => Result | undefined,
    { tier, readAhead = false, deferred }: RoundOptions<Task>,
  ): Promise<Result[]> {
    const { layout, cache, store } = this;
    const horizon = await store.horizon(tier);
    const source = { tier, minutes: layout.resolutions[tier].minutes, horizon };
    const results: Result[] = [];
    for (let left = tasks; left.length > 0;) {
      const round = new Round(cache, source, readAhead, store.nowMs());
      const unfinished: Task[] = [];
      for (const task of left) {
        if (deferred && this.fillsAStep(round)) {
          deferred.push(task);
          continue;
        }
        round.turnTo(task.series);
        const result = round.work > MOST_WORK ? undefined : attempt(task, round);
        if (result) results.push(result);
        else unfinished.push(task);
      }
      if (left === tasks && readAhead) this.cacheHits += results.length;
      await this.fetch(round);
      left = unfinished;
    }
    return results;
  }

  fetchJournal(all: Span[]): Promise<void> {
    const { cache, store } = this;
    return this.inRequests(all, JOURNAL, (spans) =>
      cache.fill(
        'journal',
        spans,
        () => store.readJournal(spans),
        ({ series, from, to }, points) => cache.journalOf(series).replace(from, to, points),
      ),
    );
  }

  /** Reads without the cache, and gives each span with its rows. */
  async readRows<S extends Span>(tier: number, all: S[]): Promise<[S, Rows][]> {
    const answers: [S, Rows][] = [];
    await this.inRequests(all, ROWS, async (spans) => {
      const rows = await this.store.read(tier, spans);
      spans.forEach((span, index) => answers.push([span, rows[index]]));
    });
    return answers;
  }

  /** Likewise, gives each span with its field's value at one end, if it has any. */
  async readEnds<S extends EndSpan>(tier: number, all: S[]): Promise<[S, Rows][]> {
    const answers: [S, Rows][] = [];
    await this.inLookups(all, async (spans) => {
      const rows = await this.store.readEnds(tier, spans[0].field, spans[0].end, 1, spans);
      spans.forEach((span, index) => answers.push([span, rows[index]]));
    });
    return answers;
  }

  private fillsAStep({ rows, journal, sparseRows, events, neighbours, work }: Round): boolean {
    const lookups = sparseRows.length + events.length + neighbours.length;
    const reads = rows.length + journal.length + lookups * LOOKUP.reads;
    if (reads >= Math.min(STEP.reads, this.allowance.largestGrant)) return true;
    let count = 0;
    for (const span of rows) count += rowsIn(span, ROWS);
    for (const span of journal) count += rowsIn(span, JOURNAL);
    return Math.max(count, work) >= STEP.rows;
  }

  private async fetch(round: Round): Promise<void> {
    const { cache, store, connection } = this;
    // A long computation lets other work have its turn, even if nothing is read.
    if (round.work > 0) await sleep(connection.clock, 0, connection.signal);
    await this.fetchJournal(round.journal);
    await this.fetchRows(round.source.tier, round.rows, ROWS);
    await this.fetchRows(round.source.tier, round.sparseRows, LOOKUP);
    await this.fetchRows('events', round.events, LOOKUP);
    await this.inLookups(round.neighbours, (spans) => {
      const { field, end } = spans[0];
      const read = (): Promise<Rows[]> => store.readEnds(0, field, end, READINGS_PER_LOOKUP, spans);
      return cache.fill(0, spans, read, ({ series, from, to }, found) => {
        const known = cache.of(0, series);
        // A full answer says nothing of what lies beyond its farthest reading.
        const { minutes } = found;
        if (minutes.length < READINGS_PER_LOOKUP) known.learnReadings(field, from, to, found);
        else if (end === 'last') known.learnReadings(field, minutes[0], to, found);
        else known.learnReadings(field, from, minutes[minutes.length - 1] + 1, found);
      });
    });
  }

  private fetchRows(tier: RowTier, all: Span[], cost: Cost): Promise<void> {
    return this.inRequests(all, cost, (spans) => {
      const read = (): Promise<Rows[]> => this.store.read(tier, spans);
      return this.cache.fill(tier, spans, read, ({ series, from, to }, rows) =>
        this.cache.of(tier, series).replace(from, to, rows),
      );
    });
  }

  /** Each request is for one end of one field. */
  private async inLookups<S extends EndSpan>(
    all: S[],
    request: (spans: S[]) => Promise<void>,
  ): Promise<void> {
    for (const field of new Set(all.map((span) => span.field))) {
      for (const end of ['first', 'last']) {
        const own = all.filter((span) => span.field === field && span.end === end);
        await this.inRequests(own, LOOKUP, request);
      }
    }
  }

  /** Makes as many requests as some spans need, each until it succeeds. */
  private async inRequests<S extends Span>(
    all: S[],
    cost: Cost,
    request: (spans: S[]) => Promise<void>,
  ): Promise<void> {
    const { allowance, connection } = this;
    const most = Math.min(REQUEST.spans, allowance.largestGrant);
    all.sort(byBoundsAndKey);
    for (let from = 0, to = 0; from < all.length; from = to) {
      for (let rows = 0; to < all.length && to - from < most && rows < REQUEST.rows;)
        rows += rowsIn(all[to++], cost);
      const spans = all.slice(from, to);
      const reads = Math.ceil(spans.length * cost.reads);
      this.seriesRead += reads;
      const pay = (): Promise<void> => acquireAll(allowance, reads, connection.signal);
      await connection.retry('reads', () => request(spans), pay);
    }
  }
}
