import { SluiceError } from '#common';
import { formatMinute, type Layout, MS_PER_MINUTE, type Series, Windows } from '#readings';
import { type Event, seriesOf } from '../events/event';
import { eventsOf, keptTier } from '../events/events';
import { isSameRise, screenTotals } from '../events/screen';
import { warningsOf } from '../events/sentences';
import { intervalsOf, readingsDue } from '../gaps/intervals';
import { lastSeen } from '../gaps/silent';
import { stoppedSeriesOf } from '../gaps/stopped';
import { describeOtherFunctions, findOtherFunctions } from '../functions/other-function';
import { batchesOf, type Query } from '../scan/query';
import { edgeFrom, widened, windowsOf } from '../scan/range';
import { type Row, samplesOf } from '../scan/rows';
import { devicesOf, groupedBy, type Selected } from '../scan/select';
import { readPiece } from '../scan/series';
import type { ShardReader } from '../scan/shard-reader';
import { crossCheck } from './cross-check';
import { recount, type SeriesTotal } from './recount';

const SPOT_CHECK_MINUTES = 60;
const TIERS_DISAGREE = 'the rollups and the minutes disagree (sluice verify)';
const TOO_MANY_SAMPLES = 'more samples than --interval allows: some may be stored twice';
const NO_READING = 'no reading in the range';

export interface Total {
  readonly series: Series;
  /** It has the columns of a rollup, and is empty for a named device with nothing stored. */
  readonly row: Row;
  readonly expectedSamples: number;
  /** Why it may be wrong. A clean meter has none. */
  readonly warnings: readonly string[];
}

export interface DeviceTotals {
  readonly deviceId: string;
  /** None of these may be billed from if the device has a `problem`. */
  readonly totals: readonly Total[];
  /** For a device with nothing in the range, its last point before it, if that was asked for. */
  readonly lastSeen: Selected | undefined;
  /** Why no exact total can be given, and what to do. */
  readonly problem: string | undefined;
  /** The tiers disagree, so each window was taken from the tier that holds all of it. */
  readonly disputed: boolean;
}

/** Gives the totals of a batch of devices at a time. It throws if the range cannot be totalled. */
export async function* totalsOf(
  query: Query,
  { findsLastSeen = false } = {},
): AsyncGenerator<DeviceTotals[]> {
  const { layout, range } = query;
  const tier = tierFor(query);
  if (range.to * MS_PER_MINUTE > Date.now()) query.warn('The range has not ended yet');
  const dueByInterval = new Map<number, number>();
  const dueEvery = (interval: number): number => {
    const due = dueByInterval.get(interval) ?? readingsDue(layout, interval, range);
    dueByInterval.set(interval, due);
    return due;
  };
  const mostSamples = mostSamplesOf(query);
  let foundAny = false;
  for await (const [reader, deviceIds] of batchesOf(query)) {
    const { agreed, disputed, unread } = await crossCheck(query, {
      reader,
      tier,
      deviceIds,
      range,
    });
    // The function is checked wherever minutes may be added up. For rollups, once is enough.
    const toCheck = foundAny && tier > 0 ? [...disputed] : deviceIds;
    const toRecount = [...new Set([...disputed, ...unread])];
    if (agreed.length + toRecount.length > 0) await checkFunctions(reader, query, toCheck);
    const all: SeriesTotal[] = [...agreed, ...(await recount(reader, query, toRecount))];
    all.sort((a, b) => (a.series.key < b.series.key ? -1 : 1));
    const scope = { reader, deviceIds, range };
    const screened = await screenTotals(scope, query.horizons, all);
    const { events, booked } = await eventsOf(scope, query, screened);
    const kept = { ...scope, tier: keptTier(query.horizons, range) };
    const intervalOf = await intervalsOf(query, kept);
    // Only a series that lacks samples can have stopped, so a clean fleet costs no further query.
    const short = all.filter(
      ({ series, row }) => row && samplesOf(row) < dueEvery(intervalOf(series.key)),
    );
    const stopped = await stoppedSeriesOf({ ...kept, deviceIds: devicesOf(short) }, intervalOf);
    const totalOf = ({ series, row = [], patchy = [] }: SeriesTotal): Total => {
      const expectedSamples = dueEvery(intervalOf(series.key));
      const lastMinute = stopped.get(series.key);
      const isStale = booked
        .get(series.key)
        ?.some((rise, field) => !isSameRise(row[field] || 0, rise));
      const warnings = [
        ...warningsOf(layout, eventsFor(series, events, samplesOf(row) < expectedSamples)),
        ...patchy.map((name) => `${name} is missing from windows that hold other fields`),
        ...(disputed.has(series.deviceId) || isStale ? [TIERS_DISAGREE] : []),
        ...(samplesOf(row) > mostSamples ? [TOO_MANY_SAMPLES] : []),
        ...(series.key === '' ? [NO_READING] : []),
        ...(lastMinute === undefined
          ? []
          : [`${NO_READING} after ${formatMinute(lastMinute, layout.zone)}`]),
      ];
      return { series, row, expectedSamples, warnings };
    };
    const byDevice = groupedBy(
      all.filter(({ row, problem }) => row ?? problem),
      ({ series }) => series.deviceId,
    );
    const absent = findsLastSeen ? deviceIds.filter((id) => !byDevice.has(id)) : [];
    const seen = await lastSeen({ ...scope, deviceIds: absent });
    foundAny ||= all.some(({ row }) => samplesOf(row) > 0);
    yield deviceIds.map((deviceId) => {
      // A device that was asked for by name gets a row even if nothing is stored for it.
      const own: SeriesTotal[] =
        byDevice.get(deviceId) ?? (query.only ? [{ series: { deviceId, key: '' } }] : []);
      return {
        deviceId,
        totals: own.map(totalOf),
        problem: own.map((one) => one.problem ?? overflowOf(layout, one.row)).find(Boolean),
        disputed: disputed.has(deviceId),
        lastSeen: seen.find(({ series }) => series.deviceId === deviceId),
      };
    });
  }
}

/** One sample for each given interval that the range touches, as a reading may come at any minute of it. */
function mostSamplesOf({ layout, range, intervalMinutes }: Query): number {
  if (intervalMinutes === 'auto') return Infinity;
  const touched = widened(range, new Windows(intervalMinutes, layout.zone));
  return readingsDue(layout, intervalMinutes, touched);
}

/**
 * The events that put a row in doubt. The blank row of a named device gets all the device's.
 * Readings at an unset clock can belong only to a range that lacks some.
 */
function eventsFor(series: Series, events: readonly Event[], isShort: boolean): Event[] {
  return events.filter((event) => {
    if (event.series.deviceId !== series.deviceId) return false;
    if (event.kind === 'unset-clock') return isShort;
    return series.key === '' || seriesOf(event).some(({ key }) => key === series.key);
  });
}

/** The coarsest tier that has both ends of the range as edges and still keeps all of it. */
function tierFor({ layout, range, horizons, tier: asked }: Query): number {
  const windows = windowsOf(layout);
  const time = (minute: number): string => formatMinute(minute, layout.zone);
  const tiers = asked === undefined ? [...windows.keys()] : [asked];
  const offEdge = (tier: number): number | undefined =>
    [range.from, range.to].find((minute) => windows[tier].start(minute) !== minute);
  const best = tiers.findLast(
    (tier) => offEdge(tier) === undefined && horizons[tier] <= range.from,
  );
  if (best !== undefined) return best;

  const causes = tiers.map((tier) => {
    const { name, measurement } = layout.resolutions[tier];
    const edge = offEdge(tier);
    return edge === undefined || range.from < horizons[tier]
      ? `${measurement} is kept only from ${time(horizons[tier])}`
      : `${time(edge)} is inside a ${name} window of ${measurement}`;
  });
  const nearest = tiers
    .map((tier) => ({
      from: Math.max(windows[tier].start(range.from), edgeFrom(windows[tier], horizons[tier])),
      to: edgeFrom(windows[tier], range.to),
    }))
    .filter(({ from, to }) => from < to)
    .sort((a, b) => Math.abs(a.from - range.from) - Math.abs(b.from - range.from))
    .at(0);
  const ways = [
    nearest ? `Give --from ${time(nearest.from)} --to ${time(nearest.to)}` : 'Give a later range',
    asked !== undefined && 'leave out --resolution',
    !layout.zone &&
      tiers.some((tier) => offEdge(tier) !== undefined) &&
      'set TIME_ZONE if the workers have it',
  ];
  throw new SluiceError(
    'bad-input',
    `This range cannot be totalled exactly: ${causes.join('; ')}. ${ways.filter(Boolean).join(', or ')}`,
  );
}

export function overflowOf({ aggregates }: Layout, row: Row = []): string | undefined {
  const over = aggregates.find(
    ({ int, type, column }) =>
      !type && Math.abs(row[column]) > (int ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE),
  );
  return over && `the total of ${over.name} is too large to be exact. Total shorter ranges`;
}

/**
 * Throws if the rollups of the devices' first hour were made with another function. The minutes
 * alone cannot tell: a register's readings add up as readily as usage does.
 */
async function checkFunctions(
  reader: ShardReader,
  { layout, range }: Query,
  deviceIds: readonly string[],
): Promise<void> {
  if (reader.tiers.length === 1 || deviceIds.length === 0) return;
  const from = await reader.firstStored([0], deviceIds, range);
  if (from === Infinity) return;
  const spot = widened({ from, to: from + SPOT_CHECK_MINUTES }, reader.windows[1]);
  const found = await findOtherFunctions(reader, await readPiece(reader, deviceIds, spot));
  if (found.size === 0) return;
  const problem = `${describeOtherFunctions(layout, found)}. Set that or, if the function was changed on purpose, run \`sluice verify --repair --yes\` first`;
  throw new SluiceError('bad-settings', problem);
}
