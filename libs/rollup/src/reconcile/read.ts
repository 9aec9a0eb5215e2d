// Reads what `reconcile` needs, in pieces that fit in memory.
import {
  eventReachOf,
  eventsOfJournal,
  judgeRaised,
  type Layout,
  type MeterEvent,
  MINUTES_PER_DAY,
  minutesOfJournal,
  revisedMinutes,
  type Rows,
  type RowValue,
  type Series,
  type Tier,
  type Windows,
} from '#readings';
import { contextOf, isReading, NEIGHBOURS, reachOf, registerFields } from '#registers';
import type {
  Answer,
  End,
  JournalVersions,
  QueryStore,
  Range,
  Selection,
  StoredRun,
} from '#storage';
import type { Reconciled, Rules, StoredSeries } from './model';
import { reconcile } from './reconcile';
import { addRow, countIn, noRows, overlaid, paired, rowsIn, withOtherEdges } from '../compute/rows';

/** This many rows make a reply of about four megabytes. */
const ROWS_PER_REQUEST = 144_000;
/** A piece holds about this many minutes of all its devices. */
const ROWS_PER_PIECE = 720_000;
const LONGEST_PIECE_MINUTES = 45 * MINUTES_PER_DAY;

/** One shard, whose requests are paced and retried. */
export interface Source {
  readonly queries: QueryStore;
  readonly layout: Layout;
  readonly windows: readonly Windows[];
  readonly coarsest: Windows;
  readonly tiersWithJournal: readonly Tier[];
  paced<T>(series: number, request: () => Promise<T>): Promise<T>;
  pacedByRows<R extends Pick<Rows, 'minutes'>>(
    deviceIds: readonly string[],
    request: () => Promise<R[]>,
  ): Promise<R[]>;
  ends(selection: Selection<Tier>, end: End): Promise<Answer[]>;
  firstStored(tiers: readonly Tier[], deviceIds: readonly string[], range: Range): Promise<number>;
  horizons(): Promise<(number | undefined)[]>;
  historyAround(range: Range): Promise<Range>;
}

export interface ReconcileOptions extends Omit<Rules, 'layout' | 'windows' | 'range' | 'horizons'> {
  /** Whether the minutes are judged by the journal too. */
  readonly journal: boolean;
  /**
   * The caller expects no differences, and does not ask `registersUnsure`. The rollups of the weeks
   * around a register only excuse a difference, so they are then read only if there is one.
   */
  readonly expectsAgreement?: boolean;
}

export interface Piece {
  readonly range: Range;
  readonly series: readonly Reconciled[];
}

/** Registers need weeks around each piece, so fewer devices are taken, in longer pieces. */
export const devicesPerPiece = (layout: Layout): number =>
  registerFields(layout).length > 0 ? 10 : 50;

/**
 * Reconciles some devices over a range of whole coarsest windows, in order of time. It skips what
 * is empty, so a range of centuries costs nothing more.
 */
export async function* reconciled(
  source: Source,
  deviceIds: readonly string[],
  range: Range,
  options: ReconcileOptions,
): AsyncGenerator<Piece> {
  const { coarsest } = source;
  const length = Math.min(LONGEST_PIECE_MINUTES, Math.ceil(ROWS_PER_PIECE / deviceIds.length));
  let skips = range.to - range.from > length;
  for (let { from } = range; from < range.to && deviceIds.length > 0;) {
    if (skips) {
      // A reading's step is booked in the minute before it.
      const rest = { from, to: range.to + 1 };
      const next = await source.firstStored(source.tiersWithJournal, deviceIds, rest);
      if (next === Infinity) return;
      from = Math.max(from, coarsest.start(next - 1));
    }
    const to = Math.min(range.to, Math.max(coarsest.end(from), coarsest.start(from + length)));
    const piece = { from, to };
    const series = await reconcilePiece(source, deviceIds, piece, options);
    yield { range: piece, series };
    const end = { from: to - MINUTES_PER_DAY, to: Infinity };
    skips = !series.some(({ stored }) => stored.tiers.some((run) => run && countIn(run, end) > 0));
    from = to;
  }
}

async function reconcilePiece(
  source: Source,
  deviceIds: readonly string[],
  range: Range,
  options: ReconcileOptions,
): Promise<Reconciled[]> {
  const { layout, windows } = source;
  const stored = await new PieceReader(source, deviceIds, range, options).read();
  // These are taken after the reads, so that whatever expired during them is behind the horizon.
  const horizons = (await source.horizons()).map((horizon) => horizon ?? -Infinity);
  const rules = { ...options, layout, windows, horizons, range };
  const series = stored.map((one) => reconcile(rules, one));
  const mayBeExcused =
    options.expectsAgreement &&
    registerFields(layout).length > 0 &&
    series.some(({ findings }) => findings.length > 0);
  if (!mayBeExcused) return series;
  return reconcilePiece(source, deviceIds, range, { ...options, expectsAgreement: false });
}

class PieceReader {
  private readonly found = new Map<string, StoredSeries>();

  constructor(
    private readonly source: Source,
    private readonly deviceIds: readonly string[],
    private readonly range: Range,
    private readonly options: ReconcileOptions,
  ) {}

  async read(): Promise<StoredSeries[]> {
    const { source, range, options } = this;
    const { layout, windows, coarsest } = source;
    const books = registerFields(layout).length > 0;
    const { from, to } = books ? contextOf(layout, range) : range;
    const context = { from: coarsest.start(from), to: coarsest.end(to - 1) };
    // Rollups with other edges reach into the range from the window before it, and out of its last.
    const beside = {
      from: coarsest.start(range.from - 1),
      to: coarsest.end(coarsest.end(range.to)),
    };

    if (options.journal) await this.readJournal(options.changesMeaning ? context : range);
    await this.readTier(0, context);
    for (let tier = 1; tier < windows.length; tier++) {
      await this.readTier(
        tier,
        tier === 1 && books && !options.expectsAgreement ? context : beside,
      );
    }
    const isOffEdge = [...this.found.values()].some(
      ({ tiers }) => withOtherEdges(tiers, windows).length > 0,
    );
    if (!books && isOffEdge) await this.readTier(0, { from: range.to, to: beside.to });
    if (books) await this.readNeighbours(context);
    if (books || layout.journal) {
      for (const run of await this.points('events', { from: context.from, to: context.to + 1 }))
        this.entryOf(run.series).events = run;
    }
    if (windows.length > 1 && (await source.horizons())[0] === undefined)
      await this.readFirstMinutes();
    return [...this.found.values()].sort((a, b) => (a.series.key < b.series.key ? -1 : 1));
  }

  private entryOf(series: Series): StoredSeries {
    const stored = this.found.get(series.key) ?? { series, tiers: [] };
    this.found.set(series.key, stored);
    return stored;
  }

  private points(tier: number | 'events', range: Range): Promise<StoredRun[]> {
    const { source, deviceIds } = this;
    return source.pacedByRows(deviceIds, () => source.queries.points({ tier, deviceIds, range }));
  }

  private versions(deviceIds: readonly string[], range: Range): Promise<JournalVersions[]> {
    const { source } = this;
    return source.pacedByRows(deviceIds, () => source.queries.versions(deviceIds, range));
  }

  private async readTier(tier: number, range: Range): Promise<void> {
    const { source, deviceIds } = this;
    const rowMinutes = source.layout.resolutions[tier].minutes;
    const length = Math.ceil(ROWS_PER_REQUEST / deviceIds.length) * rowMinutes;
    for (let { from } = range; from < range.to; from += length) {
      for (const run of await this.points(tier, { from, to: Math.min(range.to, from + length) })) {
        const { tiers } = this.entryOf(run.series);
        tiers[tier] = joined(tiers[tier], run);
      }
    }
  }

  /** A minute may hold sixty readings and more, so the requests start short and follow what they find. */
  private async readJournal(range: Range): Promise<void> {
    const { source, deviceIds } = this;
    const { journal } = source.layout;
    if (!journal) return;
    const reach = eventReachOf(journal);
    const longest = Math.ceil(ROWS_PER_REQUEST / 2 / deviceIds.length);
    for (let { from } = range, length = Math.ceil(longest / 8); from < range.to;) {
      const part = { from, to: Math.min(range.to, from + length) };
      const wider = { from: part.from - reach, to: part.to + reach };
      const runs = await this.versions(deviceIds, wider);
      for (const points of runs) {
        const { series } = points;
        const own = (this.entryOf(series).journal ??= { minutes: noRows(), events: [] });
        const { minutes, values } = rowsIn(minutesOfJournal(journal, points), part);
        for (const minute of minutes) own.minutes.minutes.push(minute);
        for (const value of values) own.minutes.values.push(value);
        own.events.push(...eventsOfJournal(journal, series, points, part.from, part.to));
        const revised = revisedMinutes(journal, points, minutes);
        own.events.push(...(await this.resentTotalsOf(points, revised, wider)));
      }
      const rows = runs.reduce((sum, { minutes }) => sum + minutes.length, 1);
      length = Math.min(longest, Math.ceil((length * ROWS_PER_REQUEST) / 2 / rows));
      from = part.to;
    }
  }

  /** `points` hold the journal of `known`. A total whose parts may lie beyond that takes another read. */
  private async resentTotalsOf(
    points: JournalVersions,
    revised: readonly number[],
    known: Range,
  ): Promise<MeterEvent[]> {
    const { series } = points;
    const raised = judgeRaised(this.source.layout, series, points, revised);
    const from = raised.reduce((least, one) => Math.min(least, one.from), known.from);
    const to = raised.reduce((most, one) => Math.max(most, one.to), known.to);
    if (from === known.from && to === known.to) return raised.flatMap(({ event }) => event ?? []);
    const runs = await this.versions([series.deviceId], { from, to });
    const more = runs.find((run) => run.series.key === series.key);
    return more ? this.resentTotalsOf(more, revised, { from, to }) : [];
  }

  /** Adds the nearest readings beyond the context, for the registers that have too few at its ends. */
  private async readNeighbours(context: Range): Promise<void> {
    const { source } = this;
    const { layout, windows, queries } = source;
    const ever = await source.historyAround(context);
    const margin = reachOf(layout);
    const sides = [
      ['last', { from: ever.from, to: context.from }, { ...context, to: context.from + margin }],
      ['first', { from: context.to, to: ever.to }, { ...context, from: context.to - margin }],
    ] as const;
    for (const [end, range, outermost] of sides.filter(([, { from, to }]) => from < to)) {
      const lacking = new Set<string>();
      for (const field of registerFields(layout)) {
        const deviceIds = this.devicesWithFewReadings(field, outermost);
        if (deviceIds.length === 0) continue;
        for (const id of deviceIds) lacking.add(id);
        const request = (): Promise<Answer[]> =>
          queries.registerEnds(deviceIds, range, field, end, NEIGHBOURS);
        for (const reading of await source.paced(deviceIds.length, request))
          this.addReading(field, reading);
      }
      if (end === 'first' || windows.length === 1) continue;
      for (const { series, minute, cells } of await source.ends(
        { tier: 1, deviceIds: [...lacking], range },
        end,
      )) {
        const stored = this.found.get(series.key);
        const since = { from: windows[1].start(minute), to: context.from };
        if (!stored || cells.at(-1) === 0 || countIn(stored.tiers[0] ?? noRows(), since) > 0)
          continue;
        stored.outlivedAt = since.from;
      }
    }
  }

  private devicesWithFewReadings(field: number, range: Range): string[] {
    const { fields } = this.source.layout;
    const isOwn = (value: RowValue, at: number): boolean =>
      at % fields.length === field && isReading(fields[field], value);
    const few = [...this.found.values()].filter(
      ({ tiers }) => rowsIn(tiers[0] ?? noRows(), range).values.filter(isOwn).length < NEIGHBOURS,
    );
    return [...new Set(few.map(({ series }) => series.deviceId))];
  }

  private addReading(field: number, { series, minute, cells }: Answer): void {
    const tiers = this.found.get(series.key)?.tiers;
    if (!tiers) return;
    const values = this.source.layout.fields.map((_, at) => (at === field ? cells[0] : NaN));
    const run = { series, ...noRows(), crowded: tiers[0]?.crowded ?? [] };
    for (const [at, old, added] of paired(tiers[0] ?? noRows(), { minutes: [minute], values })) {
      addRow(run, at, added ? overlaid(old, added) : (old ?? []));
    }
    tiers[0] = run;
  }

  /** Where the server does not tell its retention, all before a device's first minute may be gone. */
  private async readFirstMinutes(): Promise<void> {
    const { source, deviceIds } = this;
    const range = await source.historyAround(this.range);
    const firsts = await source.ends({ tier: 0, deviceIds, range }, 'first');
    for (const stored of this.found.values()) {
      const own = firsts.filter(({ series }) => series.deviceId === stored.series.deviceId);
      stored.firstMinute = Math.min(...own.map(({ minute }) => minute));
    }
  }
}

function joined(earlier: StoredRun | undefined, later: StoredRun): StoredRun {
  if (!earlier) return later;
  return {
    series: later.series,
    minutes: earlier.minutes.concat(later.minutes),
    values: earlier.values.concat(later.values),
    crowded: earlier.crowded.concat(later.crowded),
  };
}
