// Most meters are clean, and reading all their minutes to show it would be slow. These screens pick
// the few series that must be read. They may pick too many, which costs only time.
import { field as fieldOf } from '#influx';
import { type Layout, readsZero, type Series } from '#readings';
import { registerFields } from '#rollup';
import { widened } from '../scan/range';
import { endReadings, isUnsteady } from '../scan/registers';
import { type Row, samplesOf } from '../scan/rows';
import { type Batch, devicesOf, payForValues, select, type Selected } from '../scan/select';
import { findPrevious, type Piece, readPieces, type StoredSeries } from '../scan/series';
import type { ShardReader } from '../scan/shard-reader';

/** A surge is 100 times the usual pace. The margin is for the mean, which stands in for that pace. */
const SUSPECT_FACTOR = 80;
/** With fewer samples a surge can swamp the mean, and the minutes are quickly read. */
const FEW_SAMPLES = 300;

/** What a look at a batch of devices has shown. Both sets hold series keys. */
export class Screened {
  /** Every series that has something in the range. */
  readonly series = new Map<string, Series>();
  /** Those with a register that may not simply have risen. `suspects` gives these and more. */
  readonly unsteady = new Set<string>();
  /** Those with a register that may have had no recent reading before the range. */
  readonly starting = new Set<string>();
  /** By field and key, the last readings in the range, where they have been read already. */
  readonly lasts: (Map<string, Selected> | undefined)[] = [];

  /** The same for the last readings before the range. */
  readonly previous: (Map<string, Selected> | undefined)[] = [];
  /** By key and field, the paces of the steps in all the pieces so far. */
  private readonly paces = new Map<string, { count: number; sum: number; fastest: number }[]>();

  /** The keys of the series that must be read in full. A lone step has no pace to clear it. */
  get suspects(): string[] {
    const surging = [...this.paces].filter(([, fields]) =>
      fields.some(
        ({ count, sum, fastest }) => fastest * (count - 1) >= SUSPECT_FACTOR * (sum - fastest),
      ),
    );
    return [...this.unsteady, ...surging.map(([key]) => key)];
  }

  /** Takes in a piece that has its previous readings. */
  addPiece({ layout }: ShardReader, piece: Piece): void {
    for (const stored of piece.series) {
      const { key } = stored.series;
      this.series.set(key, stored.series);
      if (stored.unsteady ?? isUnsteady(layout, stored)) this.unsteady.add(key);
      for (const field of registerFields(layout)) {
        if (!stored.before[field]) this.starting.add(key);
        this.addPaces(layout, stored, field);
      }
    }
  }

  /** One piece cannot show the surge of a meter that is read once a day, or that seldom moves. */
  private addPaces(
    { fields }: Layout,
    { series, tiers, before }: StoredSeries,
    field: number,
  ): void {
    const { minutes = [], values = [] } = tiers[0] ?? {};
    const paces = this.paces.get(series.key) ?? [];
    this.paces.set(series.key, paces);
    let last = before[field];
    for (const [row, minute] of minutes.entries()) {
      const value = values[row * fields.length + field];
      if (Number.isNaN(value) || (value === 0 && !readsZero(fields[field]))) continue;
      const pace = last ? Math.abs(value - last.value) / (minute - last.minute) : 0;
      last = { minute, value };
      if (pace === 0) continue;
      const own = (paces[field] ??= { count: 0, sum: 0, fastest: 0 });
      own.count++;
      own.sum += pace;
      own.fastest = Math.max(own.fastest, pace);
    }
  }
}

interface Total {
  readonly series: Series;
  readonly row?: Row;
}

/** Whether two ways to a register's rise agree, given the size of the readings that it is made from. */
export const isSameRise = (a: number, b: number, level = 0): boolean =>
  Math.abs(a - b) <= 1e-9 * Math.max(Math.abs(a), 1e-3 * Math.abs(level), 1e-3);

/**
 * Screens from totals and rollups, so it also covers data that was stored with no hints. A register
 * that only rose has a total of its last reading less the one before the range, and no rollup that
 * is negative or far above the others.
 */
export async function screenTotals(
  batch: Batch,
  horizons: readonly number[],
  all: readonly Total[],
): Promise<Screened> {
  const { reader, range } = batch;
  const screened = new Screened();
  for (const { series, row } of all) if (row) screened.series.set(series.key, series);
  const doubtful = new Set<string>();
  for (const field of registerFields(reader.layout)) {
    const totals = all.flatMap(({ series, row }) =>
      row && !Number.isNaN(row[field]) ? { series, row } : [],
    );
    const own = { ...batch, deviceIds: devicesOf(totals) };
    const before = { from: -Infinity, to: range.from };
    const previous = await lastReadings({ ...own, range: before }, field, totals);
    screened.previous[field] = previous;
    const starting = totals.filter(({ series }) => !previous.has(series.key));
    for (const { series } of starting) screened.starting.add(series.key);
    if (range.to <= horizons[0]) continue;

    const { fn, mode, name } = reader.layout.fields[field];
    const lasts = await endReadings(own, field, 'last');
    screened.lasts[field] = lasts;
    const reach = { ...range, from: range.from - reader.layout.registerGapMinutes };
    const firsts = await select(
      {
        reader,
        tier: 0,
        deviceIds: reach.from < horizons[0] ? [] : devicesOf(starting),
        range: reach,
      },
      (from) => `SELECT first(${fieldOf(name)}) ${from} GROUP BY *`,
    );
    const starts = new Map([
      ...firsts.map((first) => [first.series.key, first] as const),
      ...previous,
    ]);
    for (const { series, row } of mode === 'resets' ? [] : totals) {
      const [start, last] = [starts, lasts].map((found) => found.get(series.key)?.cells[0]);
      if (start === undefined || last === undefined) continue;
      const afterZeros = start === 0 && !mode;
      if (afterZeros || !isSameRise(row[field], last - start, last))
        screened.unsteady.add(series.key);
    }

    // Whoever rolls up a `register` stores hints of its surges. A `counter` may be older than hints.
    const isHinted = fn === 'register' && reader.tiers.length > 1;
    const many = totals.filter(({ row }) => samplesOf(row) > FEW_SAMPLES);
    const even = isHinted
      ? many.map(({ series }) => series.key)
      : await evenOnes(batch, field, many);
    for (const { series } of totals) if (!even.includes(series.key)) doubtful.add(series.deviceId);
  }

  const kept = { ...range, from: Math.max(range.from, horizons[0]) };
  const cut = { tiers: [0], windows: reader.windows[0] };
  for await (const piece of doubtful.size > 0 ? readPieces(reader, [...doubtful], kept, cut) : []) {
    await findPrevious(reader, piece);
    screened.addPiece(reader, piece);
  }
  return screened;
}

/** The keys of the series whose finest rollups hide no surge, and show no fall. */
async function evenOnes(
  { reader, range }: Batch,
  field: number,
  totals: readonly Required<Total>[],
): Promise<string[]> {
  if (reader.tiers.length === 1) return [];
  const name = fieldOf(reader.layout.fields[field].name);
  const found = await select(
    { reader, tier: 1, deviceIds: devicesOf(totals), range: widened(range, reader.windows[1]) },
    (from) => `SELECT min(${name}),max(${name}) ${from} GROUP BY *`,
  );
  const extremes = new Map(found.map(({ series, cells }) => [series.key, cells]));
  const windows = (range.to - range.from) / reader.layout.resolutions[1].minutes;
  await payForValues(
    reader,
    totals.reduce((sum, { row }) => sum + Math.min(windows, samplesOf(row)), 0),
  );
  return totals.flatMap(({ series, row }) => {
    const [least, most] = extremes.get(series.key) ?? [NaN, NaN];
    const meanStep = (row[field] - most) / samplesOf(row);
    return least >= 0 && most <= SUSPECT_FACTOR * meanStep ? series.key : [];
  });
}

/**
 * Each series' last reading in a range that has no start. A look within the gap opens few of
 * InfluxDB's files, so only the devices for which that finds too little are searched further.
 */
export async function lastReadings(
  batch: Batch,
  field: number,
  wanted: readonly { series: Series }[],
): Promise<Map<string, Selected>> {
  const { reader, deviceIds, range } = batch;
  const near = { ...range, from: range.to - reader.layout.registerGapMinutes };
  const found = await endReadings({ ...batch, range: near }, field, 'last');
  const heard = new Set(devicesOf(found.values()));
  const lacking = new Set(devicesOf(wanted.filter(({ series }) => !found.has(series.key))));
  const far = { from: (await reader.historyAround(near)).from, to: near.from };
  const ids = deviceIds.filter((id) => lacking.has(id) || !heard.has(id));
  return new Map([
    ...(await endReadings({ reader, deviceIds: ids, range: far }, field, 'last')),
    ...found,
  ]);
}
