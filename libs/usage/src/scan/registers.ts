import { field as fieldOf } from '#influx';
import { type Layout, lowerBound, readsZero, type Rows, type Run } from '#readings';
import { type Booking, bookRegisters, contextOf, registerFields, type Steps } from '#rollup';
import { type End, endPoints } from './ends';
import type { Range } from './range';
import { joined, sliced } from './rows';
import { type Batch, devicesOf, payForValues, select, type Selected } from './select';
import { type Piece, readRuns, type StoredSeries } from './series';
import type { ShardReader } from './shard-reader';

/** The condition that leaves only a register's readings, to follow a `WHERE`. */
function onlyReadings({ fields }: Layout, field: number): string {
  return readsZero(fields[field]) ? '' : ` AND ${fieldOf(fields[field].name)}!=0`;
}

/** By series key, a register's first or last reading in a range of minutes. */
export async function endReadings(
  scope: Batch,
  field: number,
  end: End,
): Promise<Map<string, Selected>> {
  const { layout } = scope.reader;
  const call = `${end}(${fieldOf(layout.fields[field].name)})`;
  const found = await select(
    { ...scope, tier: 0 },
    (from) => `SELECT ${call} ${from}${onlyReadings(layout, field)} GROUP BY *`,
  );
  return new Map(found.map((reading) => [reading.series.key, reading]));
}

const minutesOf = ({ tiers, journalMinutes }: StoredSeries): Rows | undefined =>
  tiers[0] ?? journalMinutes;

/** Whether a series' minutes show by themselves that not every reading simply books its rise. */
export function isUnsteady(layout: Layout, stored: StoredSeries): boolean {
  return [stored.tiers[0], stored.journalMinutes].some(
    (rows) => rows && bookRegisters(layout, rows, undefined, stored.before).hints.length > 0,
  );
}

/** Books some minutes among those that surround them, or gives undefined if their series needs none. */
function bookInContext(
  layout: Layout,
  { context, before }: StoredSeries,
  rows: Rows,
  period?: Range,
): (Booking & { offset: number }) | undefined {
  if (!context || rows.minutes.length === 0) return undefined;
  const own = { from: rows.minutes[0], to: rows.minutes[rows.minutes.length - 1] + 1 };
  const offset = lowerBound(context.minutes, own.from);
  const later = sliced(context, lowerBound(context.minutes, own.to));
  const all = joined(joined(sliced(context, 0, offset), rows), later);
  return { ...bookRegisters(layout, all, period ?? own, before), offset };
}

/** What each of a piece's minutes books, where that takes more than the reading before it. */
export function stepsOf(layout: Layout, stored: StoredSeries, rows: Rows): Steps | undefined {
  const booking = bookInContext(layout, stored, rows);
  return booking?.steps.map((steps) => steps && Array.from(steps).slice(booking.offset));
}

/** The hints that a series should have in a piece and around it, as rows to be stored. */
export function hintsOf(layout: Layout, stored: StoredSeries): Run | undefined {
  const rows = minutesOf(stored);
  const booking = rows && bookInContext(layout, stored, rows, { from: -Infinity, to: Infinity });
  if (!booking || booking.hints.length === 0) return undefined;
  const minutes = [...new Set(booking.hints.map(({ minute }) => minute))].sort((a, b) => a - b);
  const width = layout.fields.length;
  const values = new Array<number>(minutes.length * width).fill(NaN);
  for (const { minute, field, level } of booking.hints) {
    values[lowerBound(minutes, minute) * width + field] = level;
  }
  return { series: stored.series, minutes, values };
}

/**
 * Gives the series of a piece the minutes around it, where those can change what a register books.
 * It trusts no hint. Successive pieces mostly share their context, so the last one is kept.
 */
export class Contexts {
  private range: Range | undefined;
  private falling = new Set<string>();
  private readonly runs = new Map<string, Rows>();

  constructor(
    private readonly reader: ShardReader,
    readonly deviceIds: readonly string[],
  ) {}

  /** The piece must have its previous readings. */
  async addTo(piece: Piece): Promise<void> {
    const { reader } = this;
    const { layout } = reader;
    const withMinutes = piece.series.filter(minutesOf);
    if (registerFields(layout).length === 0 || withMinutes.length === 0) return;
    const range = contextOf(layout, piece);
    if (range.from !== this.range?.from || range.to !== this.range.to) {
      this.range = range;
      this.runs.clear();
      this.falling = await this.findFalling(range);
    }
    const waking = await this.findWaking(piece);
    for (const stored of withMinutes) {
      const { key, deviceId } = stored.series;
      stored.unsteady = waking.has(key) || isUnsteady(layout, stored);
      if (!stored.unsteady && !this.falling.has(key)) continue;
      if (!this.runs.has(key)) {
        for (const [own, run] of await readRuns(reader, 0, [deviceId], range))
          this.runs.set(own, run);
      }
      stored.context = this.runs.get(key) ?? { minutes: [], values: [] };
    }
  }

  /** InfluxDB looks for falls, since a piece that lies within an excursion shows none itself. */
  private async findFalling(range: Range): Promise<Set<string>> {
    const { reader, deviceIds } = this;
    const { layout } = reader;
    const keys = new Set<string>();
    for (const [field, { name, fn, mode }] of layout.fields.entries()) {
      if (fn !== 'register' || mode) continue;
      const steps = (from: string): string =>
        `SELECT difference(${fieldOf(name)}) AS "step" ${from}${onlyReadings(layout, field)} GROUP BY *`;
      const found = await select(
        { reader, tier: 0, deviceIds, range },
        (from) => `SELECT min("step") FROM (${steps(from)}) GROUP BY *`,
      );
      for (const { series, cells } of found) if (cells[0] < 0) keys.add(series.key);
      await payForValues(reader, found.length * (range.to - range.from));
    }
    return keys;
  }

  /** The series whose first reading may follow zeros, so that the readings after it decide its step. */
  private async findWaking({ from, series }: Piece): Promise<Set<string>> {
    const { reader } = this;
    const { layout } = reader;
    const range = { from: from - layout.registerGapMinutes, to: from };
    const width = layout.fields.length;
    const starting = series.flatMap((stored) => {
      const values = minutesOf(stored)?.values ?? [];
      return registerFields(layout).flatMap((field) => {
        if ((stored.before[field]?.minute ?? -Infinity) >= range.from) return [];
        const own = values.filter((value, at) => at % width === field && !Number.isNaN(value));
        return own.some(Boolean) ? { series: stored.series, afterZero: own[0] === 0 } : [];
      });
    });
    const deviceIds = devicesOf(starting);
    const earlier = await endPoints({ reader, tier: 0, deviceIds, range }, 'last');
    const hadPoints = new Set(earlier.map((point) => point.series.key));
    const waking = starting.filter((one) => one.afterZero || hadPoints.has(one.series.key));
    return new Set(waking.map((one) => one.series.key));
  }
}
