// Reads in full the days that the screen has picked, and whatever else it takes to judge them.
import { groupedBy } from '#common';
import { MS_PER_MINUTE, timesOfPoint } from '#readings';
import type { Answer, End, Range } from '#storage';
import { readPoints, readVersions } from '../read/pieces';
import { contains, overlap } from '../read/range';
import { devicesOf, eachRow, sumOf } from '../read/rows';
import { minutesAddUp, withSoundRollups } from './agreement';
import type { Batch } from './batch';
import { MOST_WOBBLE_MINUTES } from './gaps';
import { readingOf } from './history';
import type { Inquiry } from './inquiry';
import { ASSUMED_INTERVAL, intervalOfReadings, latestReadings } from './intervals';
import { recount } from './recount';
import { registerReadingOf } from './silences';

/** A clock that loses power starts again in 1970 or 2000, and runs on from there until it is set. */
const UNSET_CLOCK = { from: 0, to: Date.UTC(2001, 0, 1) / MS_PER_MINUTE };
export const UNSET_READINGS_COUNTED = 60;
/** A journal with more versions than this for each minute is that of a meter which sends several. */
const MOST_VERSIONS_PER_MINUTE = 4;

/** Gives each series an excerpt for each of its device's spans, and corrects its cells there. */
export async function readExcerpts(batch: Batch, spans: Map<string, Range[]>): Promise<void> {
  const wanted = [...spans].flatMap(([id, own]) => own.map((span) => ({ id, span })));
  wanted.sort((a, b) => a.span.from - b.span.from);
  // Devices that lack the same days are read together.
  const groups = [...groupedBy(wanted, ({ span }) => `${span.from} ${span.to}`).values()].map(
    (same) => ({ span: same[0].span, ids: same.map(({ id }) => id) }),
  );
  for (const { ids, span } of groups) await readSpan(batch, ids, span);
  const deviceIds = [...new Set(wanted.map(({ id }) => id))];
  await readLifetimes(batch, deviceIds);
  await readIntervals(batch, deviceIds);
  for (const { ids, span } of groups) await readStamps(batch, ids, span);
  const lossy = batch.historiesOf([...spans.keys()]).filter((one) => one.shortCells.length > 0);
  await readUnsetClocks(batch, [...deviceIds, ...devicesOf(lossy)]);
}

async function readSpan(batch: Batch, deviceIds: readonly string[], span: Range): Promise<void> {
  const { reader, inquiry } = batch;
  const addReadings = async (tier: number, ids: readonly string[], range: Range): Promise<void> => {
    for await (const runs of readPoints(reader, tier, ids, range)) {
      for (const run of runs) {
        const { readings } = batch.historyOf(run.series).excerptOf(span);
        for (const [minute, row] of eachRow(run, range))
          readings.push(readingOf(reader.windows, tier, minute, row));
      }
    }
  };
  // A wobbling clock may have put a reading just outside the span.
  const wider = { from: span.from - MOST_WOBBLE_MINUTES, to: span.to + MOST_WOBBLE_MINUTES };
  const believed = await withSoundRollups(batch, deviceIds, span);
  if (believed.length > 0) await addReadings(0, believed, wider);
  const doubted = deviceIds.filter(
    (id) =>
      !believed.includes(id) || !batch.historiesOf([id]).every((one) => minutesAddUp(one, span)),
  );
  await recount(batch, doubted, span);
  for (const from of doubted.length > 0 ? [wider.from, span.to] : []) {
    // Once the minutes have expired, a short rollup still shows such a reading.
    const tier = inquiry.finestKept(from);
    const isShort = inquiry.layout.resolutions[tier].minutes <= MOST_WOBBLE_MINUTES;
    await addReadings(isShort ? tier : 0, doubted, { from, to: from + MOST_WOBBLE_MINUTES });
  }
  for (const history of batch.historiesOf(deviceIds))
    history.excerptOf(span).readings.sort((a, b) => a.from - b.from);
  for (const end of ['last', 'first'] as const) await readNeighbours(batch, deviceIds, span, end);
}

/** Finds each register's last reading before a span, or its first one after it. */
async function readNeighbours(
  batch: Batch,
  deviceIds: readonly string[],
  span: Range,
  end: End,
): Promise<void> {
  const { reader, inquiry } = batch;
  const { registers, layout, state } = inquiry;
  if (registers.length === 0) return;
  const gap = layout.registerGapMinutes;
  const beyond =
    end === 'last'
      ? { from: span.from - gap, to: span.from }
      : { from: span.to, to: span.to + gap };
  const range = overlap(beyond, searchable(inquiry));
  const note = (field: number, tier: number, { series, minute, cells }: Answer): void => {
    const excerpt = batch.historyOf(series).excerptOf(span);
    const row = tier > 0 ? cells : layout.fields.map(() => cells[0]);
    const reading = registerReadingOf(inquiry, field, readingOf(reader.windows, tier, minute, row));
    const side = end === 'last' ? excerpt.before : excerpt.after;
    // A rollup takes the place of a minute only if it is nearer, as it is once minutes have expired.
    const isNearer = end === 'first' && tier > 0;
    if (reading && (!side[field] || isNearer)) side[field] = reading;
  };
  for (const { field } of registers) {
    const found = await reader.paced(deviceIds.length, () =>
      reader.queries.registerEnds(deviceIds, range, field, end, 1),
    );
    for (const answer of found) note(field, 0, answer);
  }
  if (reader.tiers.length === 1) return;
  const expired = overlap(range, { from: -Infinity, to: state.horizons[0] });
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
async function readLifetimes(batch: Batch, all: readonly string[]): Promise<void> {
  const { reader, inquiry } = batch;
  const deviceIds = all.filter((id) => {
    const own = batch.historiesOf([id]);
    return own.length !== 1 || !own[0].days[0].row || !own[0].days.at(-2)?.row;
  });
  const range = searchable(inquiry);
  for (const tier of reader.tiers) {
    for (const end of ['first', 'last'] as const) {
      for (const { series, minute, cells } of await reader.ends({ tier, deviceIds, range }, end)) {
        const history = batch.historyOf(series);
        const [known, found] = [history[end], readingOf(reader.windows, tier, minute, cells)];
        // A rollup counts only if it lies wholly beyond what a finer tier has, and holds a reading.
        const isBeyond =
          known && (end === 'first' ? found.to <= known.from : found.from >= known.to);
        if (!known || (isBeyond && found.samples > 0)) history[end] = found;
      }
    }
  }
}

/** Settles the intervals that the days' counts did not show, by earlier readings if need be. */
async function readIntervals(batch: Batch, deviceIds: readonly string[]): Promise<void> {
  const { reader, inquiry } = batch;
  const histories = batch.historiesOf(deviceIds);
  for (const one of histories) one.interval ??= intervalOfReadings(one.readings);
  const unknown = histories.filter(({ interval }) => interval === undefined);
  const tier = inquiry.finestKept(inquiry.range.from);
  const range = { ...searchable(inquiry), to: inquiry.daysRead.to };
  const latest = await latestReadings(reader, tier, devicesOf(unknown), range);
  for (const one of unknown) one.interval = intervalOfReadings(latest.get(one.series.key) ?? []);
}

/** For a meter that reports every minute, only the journal can tell a wobbling clock from a lost reading. */
async function readStamps(batch: Batch, deviceIds: readonly string[], span: Range): Promise<void> {
  const { journal, fields } = batch.inquiry.layout;
  if (!journal) return;
  const fast = batch
    .historiesOf(deviceIds)
    .filter((one) => (one.interval ?? ASSUMED_INTERVAL) === 1);
  const wider = { from: span.from - 1, to: span.to + 1 };
  const measure = {
    tier: 'journal',
    fn: 'count',
    fields: [...fields.keys()],
    spans: [span],
  } as const;
  for (const [history, [counts]] of await batch.measure(fast, measure)) {
    const { readings, stamps } = history.excerptOf(span);
    const minutes = sumOf(
      readings.map(({ from, samples }) => (contains(span, from) ? samples : 0)),
    );
    const versions = Math.max(...counts);
    if (versions <= minutes || versions > MOST_VERSIONS_PER_MINUTE * minutes) continue;
    for await (const runs of readVersions(batch.reader, [history.series.deviceId], wider)) {
      for (const run of runs.filter(({ series }) => series.key === history.series.key)) {
        for (const row of run.minutes.keys())
          stamps.add(timesOfPoint(journal, run, row).slotMs / MS_PER_MINUTE);
      }
    }
  }
}

async function readUnsetClocks(batch: Batch, deviceIds: readonly string[]): Promise<void> {
  const { reader, inquiry } = batch;
  if (inquiry.state.readsOnlyTheRange) return;
  // Such minutes are soon past any retention, and leave only their rollups.
  const tier = inquiry.finestKept(UNSET_CLOCK.to);
  const range = overlap(UNSET_CLOCK, { from: -Infinity, to: inquiry.daysRead.from });
  const found = await reader.ends({ tier, deviceIds, range }, 'first', UNSET_READINGS_COUNTED);
  for (const { series, minute, cells } of found) {
    for (const history of batch.historiesOf([series.deviceId]))
      history.unsetClock.push(readingOf(reader.windows, tier, minute, cells));
  }
}
