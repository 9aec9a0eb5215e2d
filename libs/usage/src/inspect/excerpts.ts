// Reads in full the days that the screen has picked, and whatever else it takes to judge them.
import { type Layout, MS_PER_MINUTE, noJournalPoints } from '#readings';
import { devicesPerPiece, isEqual, reconciled, type Row, samplesOf } from '#rollup';
import type { Answer, End, Range } from '#storage';
import { readCells, tierSpansOf } from '../read/cells';
import { readPoints, readVersions } from '../read/pieces';
import { contains, overlap, overlaps } from '../read/range';
import type { Reader } from '../read/reader';
import { devicesOf, eachRow, groupedBy, sumOf } from '../read/rows';
import { MOST_WOBBLE_MINUTES } from './gaps';
import { type Excerpt, type Histories, type History, type Reading, readingOf } from './history';
import type { Grid, Inquiry } from './inquiry';
import { intervalOfReadings } from './intervals';
import { Recount } from './recount';
import { registerReadingOf } from './silences';

/** A clock that loses power starts again in 1970 or 2000, and runs on from there until it is set. */
const UNSET_CLOCK = { from: 0, to: Date.UTC(2001, 0, 1) / MS_PER_MINUTE };
/** An outage or two among this many readings do not move their median. */
export const READINGS_LOOKED_UP = 60;
/** A journal with more versions than this for each minute is that of a meter which sends several. */
export const MOST_VERSIONS_PER_MINUTE = 4;

/** Adds an excerpt for each of its device's spans to each series, and corrects its cells there. */
export async function readExcerpts(
  reader: Reader,
  inquiry: Inquiry,
  grid: Grid,
  histories: Histories,
  spansByDevice: ReadonlyMap<string, readonly Range[]>,
): Promise<void> {
  const deviceIds = [...spansByDevice.keys()];
  const wanted = [...spansByDevice].flatMap(([id, spans]) => spans.map((span) => ({ id, span })));
  wanted.sort((a, b) => a.span.from - b.span.from);
  // Devices that lack the same days are read together.
  for (const same of groupedBy(wanted, ({ span }) => `${span.from} ${span.to}`).values()) {
    const ids = same.map(({ id }) => id);
    await readSpan(reader, inquiry, grid, histories, ids, same[0].span);
  }
  await readLifetimes(reader, inquiry, histories, deviceIds);
  for (const [id, spans] of spansByDevice) {
    for (const history of histories.ofDevices([id]))
      for (const span of spans) history.excerptOf(span);
  }
  await readIntervals(reader, inquiry, histories.ofDevices(deviceIds));
  await readUnsetClocks(reader, inquiry, histories, deviceIds);
}

async function readSpan(
  reader: Reader,
  inquiry: Inquiry,
  grid: Grid,
  histories: Histories,
  deviceIds: readonly string[],
  span: Range,
): Promise<void> {
  const addReadings = async (tier: number, ids: readonly string[], range: Range): Promise<void> => {
    for await (const runs of readPoints(reader, tier, ids, range)) {
      for (const run of runs) {
        const { readings } = histories.of(run.series).excerptOf(span);
        for (const [minute, row] of eachRow(run, range))
          readings.push(readingOf(reader.windows, tier, minute, row));
      }
    }
  };
  const trusted = await devicesWithSoundCells(reader, inquiry, grid, histories, deviceIds, span);
  if (trusted.length > 0) await addReadings(0, trusted, span);
  const holdsAll = (history: History): boolean =>
    history.excerptOf(span).readings.length ===
    sumOf(grid.rowsOf(history.cells, [span]).map(samplesOf));
  const doubted = deviceIds.filter(
    (id) => !trusted.includes(id) || !histories.ofDevices([id]).every(holdsAll),
  );
  await recountSpan(reader, inquiry, grid, histories, doubted, span);

  // A wobbling clock may have put a reading just outside the span. A short rollup still shows that.
  for (const from of [span.from - MOST_WOBBLE_MINUTES, span.to]) {
    const tier = inquiry.finestKept(from);
    const isShort = inquiry.layout.resolutions[tier].minutes <= MOST_WOBBLE_MINUTES;
    await addReadings(isShort ? tier : 0, deviceIds, { from, to: from + MOST_WOBBLE_MINUTES });
  }
  for (const history of histories.ofDevices(deviceIds))
    history.excerptOf(span).readings.sort((a, b) => a.from - b.from);
  await readJournals(reader, inquiry, histories.ofDevices(deviceIds), span);
  for (const end of ['last', 'first'] as const)
    await readNeighbours(reader, inquiry, histories, deviceIds, span, end);
}

/**
 * The devices whose cells in a span need no recount, provided that they count all the minutes. A
 * recount reads every rollup, and it costs InfluxDB far less to add up the days of each tier.
 */
async function devicesWithSoundCells(
  reader: Reader,
  { days, range, registers, question }: Inquiry,
  grid: Grid,
  histories: Histories,
  deviceIds: readonly string[],
  span: Range,
): Promise<readonly string[]> {
  const sources = grid.tierSpans.filter((one) => overlaps(one, span));
  const isFromMinutes = sources.some(
    (one) => one.tier === 0 && overlaps(overlap(one, span), range),
  );
  if (isFromMinutes || question.tier !== undefined) return [];
  // To book a register again takes weeks of its minutes, so its rollups are believed.
  if (registers.length > 0) return deviceIds;

  const starts = days.map(({ from }) => from).filter((from) => contains(span, from));
  // Errors that cancel out within a day would still show in its parts.
  const isDivided = [...grid.cellsIn(span)].length > starts.length;
  if (isDivided || sources.length === 0 || reader.tiers.length === 1) return [];
  // A day with no cell may have a rollup that is off its edges, which only a recount finds.
  const hasEveryDay = ({ cells }: History): boolean => starts.every((from) => cells.has(from));
  const sound = new Set(
    deviceIds.filter((id) => {
      const own = histories.ofDevices([id]);
      return own.length > 0 && own.every(hasEveryDay);
    }),
  );
  for (const tier of reader.tiers.filter((one) => sources.some((source) => source.tier !== one))) {
    const tierSpans = tierSpansOf([...starts, span.to], reader.windows, () => tier);
    const found = await readCells(reader, [...sound], tierSpans);
    for (const { series } of found.values()) histories.of(series);
    for (const { series, cells } of histories.ofDevices([...sound])) {
      const totals = found.get(series.key)?.cells;
      if (!starts.every((from) => areAlike(reader.layout, cells.get(from), totals?.get(from))))
        sound.delete(series.deviceId);
    }
  }
  return [...sound];
}

const areAlike = ({ resolutions }: Layout, a: Row | undefined, b: Row | undefined): boolean =>
  resolutions[1].columns.every(({ int }, at) => isEqual(a?.[at] ?? NaN, b?.[at] ?? NaN, int));

/** Replaces some devices' cells and readings in a span with those that all their tiers give. */
async function recountSpan(
  reader: Reader,
  inquiry: Inquiry,
  grid: Grid,
  histories: Histories,
  deviceIds: readonly string[],
  span: Range,
): Promise<void> {
  for (const history of histories.ofDevices(deviceIds)) {
    history.excerptOf(span).readings.length = 0;
    for (const { from } of grid.cellsIn(span)) history.cells.delete(from);
  }
  const { closedBefore, meaningFrom, bookingFrom } = inquiry.state;
  const options = { closedBefore, meaningFrom, bookingFrom, journal: false };
  const size = devicesPerPiece(inquiry.layout);
  for (let at = 0; at < deviceIds.length; at += size) {
    for await (const piece of reconciled(reader, deviceIds.slice(at, at + size), span, options)) {
      for (const one of piece.series) {
        const history = histories.of(one.series);
        const recount = new Recount(inquiry, reader.windows, history, one, piece.range);
        recount.addTo(grid);
        const { readings } = history.excerptOf(span);
        for (const reading of recount.readings()) readings.push(reading);
      }
    }
  }
}

/** Reads the journal of each series that has more in it than one version of each minute. */
async function readJournals(
  reader: Reader,
  { sums }: Inquiry,
  histories: readonly History[],
  span: Range,
): Promise<void> {
  const concerned = histories.filter(({ interval = 1 }) => sums.length > 0 || interval <= 2);
  const range = { from: span.from - 1, to: span.to + 1 };
  const counts = await reader.countVersions(devicesOf(concerned), span);
  for (const history of concerned) {
    const { key, deviceId } = history.series;
    const excerpt = history.excerptOf(span);
    const within = excerpt.readings.filter(({ from }) => from >= span.from && from < span.to);
    const [count, minutes] = [counts.get(key) ?? 0, sumOf(within.map(({ samples }) => samples))];
    if (count <= minutes || count > MOST_VERSIONS_PER_MINUTE * minutes) continue;
    const versions = (excerpt.versions = noJournalPoints());
    for await (const runs of readVersions(reader, [deviceId], range)) {
      for (const run of runs.filter(({ series }) => series.key === key)) {
        for (const minute of run.minutes) versions.minutes.push(minute);
        for (const time of run.nanoseconds) versions.nanoseconds.push(time);
        for (const value of run.values) versions.values.push(value);
      }
    }
  }
}

/** Finds each register's last reading before a span, or its first one after it. */
async function readNeighbours(
  reader: Reader,
  inquiry: Inquiry,
  histories: Histories,
  deviceIds: readonly string[],
  span: Range,
  end: End,
): Promise<void> {
  const { registers, layout, state } = inquiry;
  if (registers.length === 0) return;
  const gap = layout.registerGapMinutes;
  const beyond =
    end === 'last'
      ? { from: span.from - gap, to: span.from }
      : { from: span.to, to: span.to + gap };
  const range = overlap(beyond, searchable(inquiry));
  const note = (field: number, tier: number, { series, minute, cells }: Answer): void => {
    const excerpt: Excerpt = histories.of(series).excerptOf(span);
    const row = tier > 0 ? cells : layout.fields.map(() => cells[0]);
    const reading = registerReadingOf(inquiry, field, readingOf(reader.windows, tier, minute, row));
    const side = end === 'last' ? excerpt.before : excerpt.after;
    // A rollup takes the place of a minute only if it is nearer, as it is once minutes have expired.
    const isNearer = end === 'first' && minute < state.horizons[0] && tier > 0;
    if (reading && (!side[field] || isNearer)) side[field] = reading;
  };
  for (const { field } of registers) {
    const found = await reader.paced(deviceIds.length, () =>
      reader.queries.registerEnds(deviceIds, range, field, end, 1),
    );
    for (const answer of found) note(field, 0, answer);
  }
  const expired = overlap(range, { from: -Infinity, to: state.horizons[0] });
  if (reader.tiers.length === 1) return;
  for (const answer of await reader.ends({ tier: 1, deviceIds, range: expired }, end)) {
    for (const { field } of registers) note(field, 1, answer);
  }
}

/** The span in which anything outside the range may be looked for. */
const searchable = ({ daysRead, state }: Inquiry): Range =>
  state.readsOnlyTheRange
    ? daysRead
    : { from: Math.min(UNSET_CLOCK.to, daysRead.from), to: Infinity };

/**
 * Finds when each series began and ended, unless its device has just the one and it was in use
 * before the range. This also finds the series that have nothing in the days that were read.
 */
async function readLifetimes(
  reader: Reader,
  inquiry: Inquiry,
  histories: Histories,
  all: readonly string[],
): Promise<void> {
  const deviceIds = all.filter((id) => {
    const own = histories.ofDevices([id]);
    return own.length !== 1 || !own[0].days[0] || !own[0].days.at(-2);
  });
  const range = searchable(inquiry);
  for (const tier of reader.tiers) {
    for (const end of ['first', 'last'] as const) {
      for (const { series, minute, cells } of await reader.ends({ tier, deviceIds, range }, end)) {
        const history = histories.of(series);
        const [known, found] = [history[end], readingOf(reader.windows, tier, minute, cells)];
        // A rollup counts only if it lies wholly beyond what a finer tier has, and holds a reading.
        const isBeyond =
          !known || (end === 'first' ? found.to <= known.from : found.from >= known.to);
        if (isBeyond && (found.samples > 0 || !known)) history[end] = found;
      }
    }
  }
}

/** Settles the intervals that the days' counts did not show, by earlier readings if need be. */
async function readIntervals(
  reader: Reader,
  inquiry: Inquiry,
  histories: readonly History[],
): Promise<void> {
  for (const one of histories)
    one.interval ??= inquiry.question.interval ?? intervalOfReadings(one.readings);
  const unknown = histories.filter(({ interval }) => interval === undefined);
  const range = { ...searchable(inquiry), to: inquiry.daysRead.to };
  const latest = await latestReadings(
    reader,
    inquiry.finestKept(inquiry.range.from),
    devicesOf(unknown),
    range,
  );
  for (const one of unknown) one.interval = intervalOfReadings(latest.get(one.series.key) ?? []);
}

/** By series key, the last readings of a range. They are enough to show a series' interval. */
export async function latestReadings(
  reader: Reader,
  tier: number,
  deviceIds: readonly string[],
  range: Range,
): Promise<Map<string, Reading[]>> {
  const found = await reader.ends({ tier, deviceIds, range }, 'last', READINGS_LOOKED_UP);
  const bySeries = [...groupedBy(found, ({ series }) => series.key)];
  return new Map(
    bySeries.map(([key, own]) => [
      key,
      own.map(({ minute, cells }) => readingOf(reader.windows, tier, minute, cells)),
    ]),
  );
}

async function readUnsetClocks(
  reader: Reader,
  inquiry: Inquiry,
  histories: Histories,
  deviceIds: readonly string[],
): Promise<void> {
  if (inquiry.state.readsOnlyTheRange) return;
  // Such minutes are soon past any retention, and leave only their rollups.
  const tier = inquiry.finestKept(UNSET_CLOCK.to);
  const range = overlap(UNSET_CLOCK, { from: -Infinity, to: inquiry.daysRead.from });
  const found = await reader.ends({ tier, deviceIds, range }, 'first', READINGS_LOOKED_UP);
  for (const { series, minute, cells } of found) {
    for (const history of histories.ofDevices([series.deviceId]))
      history.unsetClock.push(readingOf(reader.windows, tier, minute, cells));
  }
}
