import { groupedBy } from '#common';
import {
  decodeEvents,
  hasSeveralDeltas,
  LONGEST_TOTAL_MINUTES,
  MS_PER_MINUTE,
  timesOfPoint,
} from '#readings';
import { reachOf } from '#registers';
import { samplesOf } from '#rollup';
import type { Range } from '#storage';
import { readCells } from '../read/cells';
import { overlaps } from '../read/range';
import type { Reader } from '../read/reader';
import { devicesOf, sumOf } from '../read/rows';
import { Batch } from './batch';
import { type Evidence, evidenceOf } from './evidence';
import { readExcerpts } from './excerpts';
import { History } from './history';
import type { Inquiry } from './inquiry';
import { intervalOfCounts } from './intervals';
import { screen } from './screen';

/** The devices that are read in full at one time have about this many readings between them. */
const READINGS_AT_ONCE = 100_000;

export interface InspectedDevice {
  readonly deviceId: string;
  /** A device with nothing stored has one series, whose key is empty. */
  readonly series: readonly Evidence[];
  /** Its first reading ever comes after the range, so it lacks none there. */
  readonly beginsLater: boolean;
}

/**
 * Reads and judges a batch of one shard's devices, and gives them in order. If all are regular, that
 * takes one statement for each of the grid's tier spans, one for the events and one for the first minutes.
 */
export async function* inspect(
  reader: Reader,
  inquiry: Inquiry,
  deviceIds: readonly string[],
): AsyncGenerator<InspectedDevice> {
  const batch = new Batch(reader, inquiry, deviceIds);
  for (const tierSpan of batch.grid.tierSpans) {
    for (const { series, minute, cells } of await readCells(reader, deviceIds, tierSpan))
      batch.historyOf(series).addToCell(minute, cells);
  }
  for (const history of batch.historiesOf()) {
    history.days = history.addUpDays();
    history.interval ??= intervalOfCounts(history.days);
  }
  await readEvents(batch);
  await readFirstMinutes(batch);
  for (const chunk of inChunks(batch, await screen(batch))) {
    await readExcerpts(batch, chunk);
    for (const [deviceId, spans] of chunk) {
      yield await judge(batch, deviceId, spans);
      // Their readings are let go, so that only those of one chunk are ever held.
      for (const history of batch.historiesOf([deviceId])) history.excerpts.length = 0;
    }
  }
}

async function readEvents(batch: Batch): Promise<void> {
  const { reader, deviceIds } = batch;
  const { layout, range, state } = batch.inquiry;
  // An event is stored at its reading. That may be any time after the use that it puts in doubt, or
  // before it by the length of a register's excursion or of a sum's resent day.
  const reach = Math.max(reachOf(layout), LONGEST_TOTAL_MINUTES);
  const around = state.readsOnlyTheRange ? range : { from: range.from - reach, to: Infinity };
  const selection = { tier: 'events' as const, deviceIds, range: around };
  // Few series have any, so this costs one read whatever the number of devices.
  for (const run of await reader.paced(1, () => reader.queries.points(selection))) {
    const events = decodeEvents(layout.fields, run).filter((event) => overlaps(event, range));
    if (events.length > 0) batch.historyOf(run.series).events = events;
  }
}

/**
 * Finds the series that the rollups lack altogether. The journal of their first minutes tells whose
 * deltas are booked early, and whether a device's series were published together.
 */
async function readFirstMinutes(batch: Batch): Promise<void> {
  const { reader, deviceIds } = batch;
  const { layout, range, sums } = batch.inquiry;
  const { journal, timestampMarks } = layout;
  const mayBeEarly = journal?.mode === 'auto' && timestampMarks === 'end' && sums.length > 0;
  // The very first minute may have been cut short, so the first two are looked at.
  const firsts = await reader.ends({ tier: 0, deviceIds, range }, 'first', mayBeEarly ? 2 : 1);
  for (const { series } of firsts) batch.historyOf(series);
  if (!journal) return;
  const wanted = firsts.filter(
    ({ series }) => mayBeEarly || batch.historiesOf([series.deviceId]).length > 1,
  );
  for (const [from, same] of groupedBy(wanted, ({ minute }) => minute)) {
    const ids = devicesOf(same);
    const runs = await reader.pacedByRows(ids, () =>
      reader.queries.versions(ids, { from, to: from + 1 }),
    );
    for (const run of runs) {
      const history = batch.historyOf(run.series);
      history.delay ??= timesOfPoint(journal, run, 0).publishedAtMs / MS_PER_MINUTE - from;
      if (mayBeEarly && hasSeveralDeltas(journal, run)) history.severalDeltasAt ??= from;
    }
  }
}

/** Divides the devices, with the spans to read of each, so that no chunk has too many readings. */
function* inChunks(batch: Batch, spans: Map<string, Range[]>): Generator<Map<string, Range[]>> {
  let [chunk, readings] = [new Map<string, Range[]>(), 0];
  for (const [deviceId, own] of spans) {
    chunk.set(deviceId, own);
    readings += sumOf(batch.historiesOf([deviceId]).map((one) => samplesOf(one.totalOf(own))));
    if (readings < READINGS_AT_ONCE) continue;
    yield chunk;
    [chunk, readings] = [new Map<string, Range[]>(), 0];
  }
  yield chunk;
}

async function judge(batch: Batch, deviceId: string, spans: Range[]): Promise<InspectedDevice> {
  const { inquiry, grid } = batch;
  const beginsLater = ({ lifetime }: History): boolean => lifetime.from >= inquiry.range.to;
  const stored = batch.historiesOf([deviceId]);
  stored.sort((a, b) => (a.series.key < b.series.key ? -1 : 1));
  const begun = stored.filter((one) => one.cells.size > 0 || !beginsLater(one));
  if (begun.length === 0) begun.push(new History(inquiry, grid, { deviceId, key: '' }));
  // A series with nothing in a span that was read lacks all its readings there.
  for (const history of begun) for (const span of spans) history.excerptOf(span);
  return {
    deviceId,
    series: await evidenceOf(begun),
    beginsLater:
      stored.length > 0 && stored.every((one) => beginsLater(one) && one.unsetClock.length === 0),
  };
}
