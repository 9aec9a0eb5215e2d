import { setImmediate } from 'node:timers/promises';
import { decodeEvents, hasSeveralDeltas, MS_PER_MINUTE, timesOfPoint } from '#readings';
import { reachOf } from '#registers';
import { samplesOf } from '#rollup';
import type { Range } from '#storage';
import { lifetimeOf } from './channels';
import { type Evidence, evidenceOf, inTurn } from './evidence';
import { readExcerpts } from './excerpts';
import { Histories, History } from './history';
import type { Grid, Inquiry } from './inquiry';
import { screen } from './screen';
import { readCells } from '../read/cells';
import { overlaps } from '../read/range';
import type { Reader } from '../read/reader';
import { devicesOf, groupedBy, sumOf } from '../read/rows';
import { type Doubt, doubtsIn } from './warnings';

/** The devices that are read in full at one time have about this many readings between them. */
const READINGS_AT_ONCE = 100_000;

/** One series, read and judged. A device with nothing stored has one whose key is empty. */
export interface Inspection {
  readonly evidence: Evidence;
  readonly doubts: readonly Doubt[];
}

export interface InspectedDevice {
  readonly deviceId: string;
  readonly grid: Grid;
  readonly series: readonly Inspection[];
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
  const grid = inquiry.gridFor(deviceIds);
  const histories = new Histories(deviceIds);
  for (const { series, cells } of (await readCells(reader, deviceIds, grid.tierSpans)).values())
    histories.of(series, cells);
  await readEvents(reader, inquiry, histories, deviceIds);
  await readFirstMinutes(reader, inquiry, histories, deviceIds);
  const spans = await screen(reader, inquiry, grid, histories.byDevice);

  const readingsOf = (id: string): number =>
    sumOf(
      histories
        .ofDevices([id])
        .flatMap(({ days }) =>
          days
            .filter((_, at) => spans.get(id)?.some((span) => overlaps(span, inquiry.days[at])))
            .map(samplesOf),
        ),
    );
  for (const some of inChunks(deviceIds, readingsOf)) {
    const picked = new Map([...spans].filter(([id]) => some.includes(id)));
    if (picked.size > 0) await readExcerpts(reader, inquiry, grid, histories, picked);
    for (const deviceId of some) {
      const stored = histories
        .ofDevices([deviceId])
        .sort((a, b) => (a.series.key < b.series.key ? -1 : 1));
      const begun = stored.filter(
        ({ first, cells }) => cells.size > 0 || !first || first.from < inquiry.range.to,
      );
      const own = begun.length > 0 ? begun : [blank(deviceId, spans.get(deviceId))];
      const series: Inspection[] = [];
      for (const evidence of await evidenceOf(inquiry, own)) {
        series.push({ evidence, doubts: await inTurn(evidence.history, () => doubtsIn(evidence)) });
      }
      const beginsLater =
        stored.length > 0 &&
        stored.every((one) => lifetimeOf(one).from >= inquiry.range.to && !one.unsetClock.length);
      yield { deviceId, grid, series, beginsLater };
      // In a worker, live readings go on between one device and the next.
      await setImmediate();
      // Their readings are let go, so that only those of one chunk are ever held.
      for (const history of stored) history.excerpts.length = 0;
    }
  }
}

function blank(deviceId: string, spans: readonly Range[] = []): History {
  const history = new History({ deviceId, key: '' });
  for (const span of spans) history.excerptOf(span);
  return history;
}

function* inChunks(
  ids: readonly string[],
  readingsOf: (id: string) => number,
): Generator<string[]> {
  const chunk: string[] = [];
  let readings = 0;
  for (const id of ids) {
    chunk.push(id);
    readings += readingsOf(id);
    if (readings < READINGS_AT_ONCE) continue;
    yield chunk.splice(0);
    readings = 0;
  }
  if (chunk.length > 0) yield chunk;
}

async function readEvents(
  reader: Reader,
  { layout, range, state }: Inquiry,
  histories: Histories,
  deviceIds: readonly string[],
): Promise<void> {
  // An event is stored at its reading, which may be an excursion's length before the use that it
  // puts in doubt, or any time after it.
  const around = state.readsOnlyTheRange
    ? range
    : { from: range.from - reachOf(layout), to: Infinity };
  const selection = { tier: 'events' as const, deviceIds, range: around };
  // Few series have any, so this costs one read whatever the number of devices.
  for (const run of await reader.paced(1, () => reader.queries.points(selection))) {
    const events = decodeEvents(layout.fields, run).filter((event) => overlaps(event, range));
    if (events.length > 0) histories.of(run.series).events = events;
  }
}

/**
 * Finds the series that the rollups lack altogether. The journal of their first minutes tells whose
 * deltas are booked early, and whether a device's series were published together.
 */
async function readFirstMinutes(
  reader: Reader,
  { layout, range, sums }: Inquiry,
  histories: Histories,
  deviceIds: readonly string[],
): Promise<void> {
  const { journal, timestampMarks } = layout;
  const mayBeEarly = journal?.mode === 'auto' && timestampMarks === 'end' && sums.length > 0;
  // The very first minute may have been cut short, so the first two are looked at.
  const firsts = await reader.ends({ tier: 0, deviceIds, range }, 'first', mayBeEarly ? 2 : 1);
  for (const { series } of firsts) histories.of(series);
  if (!journal) return;
  const wanted = firsts.filter(
    ({ series }) => mayBeEarly || histories.ofDevices([series.deviceId]).length > 1,
  );
  for (const [minute, same] of groupedBy(wanted, (first) => first.minute)) {
    const ids = devicesOf(same);
    const runs = await reader.pacedByRows(ids, () =>
      reader.queries.versions(ids, { from: minute, to: minute + 1 }),
    );
    for (const run of runs) {
      const history = histories.of(run.series);
      history.delay ??= timesOfPoint(journal, run, 0).publishedAtMs / MS_PER_MINUTE - minute;
      if (mayBeEarly && hasSeveralDeltas(journal, run)) history.severalDeltasAt ??= minute;
    }
  }
}
