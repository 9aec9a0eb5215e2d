import { MS_PER_MINUTE, type Series } from '#readings';
import { endPoints } from '../scan/ends';
import { devicesOf, groupedBy, type Selection } from '../scan/select';
import { channelsOf } from './channels';
import { medianSpacing, POINTS_JUDGED } from './intervals';

/** A series has stopped once it has been silent for longer than this many of its usual spacings. */
const SPACINGS_OF_SILENCE = 3;
/** A shorter silence is only some missing samples, however often the series reports. */
const LEAST_SILENCE_MINUTES = 60;

interface Ending {
  readonly series: Series;
  /** The last reading's minute or, if only a rollup shows it, the last minute of that window. */
  readonly minute: number;
}

/**
 * Finds the series that stopped well before the range's end with no other to take over. The result
 * gives, by series key, the minute after which each has no reading.
 */
export async function stoppedSeriesOf(
  selection: Selection,
  intervalOf: (key: string) => number,
): Promise<Map<string, number>> {
  const { reader, tier, range } = selection;
  const end = Math.min(range.to, Math.floor(Date.now() / MS_PER_MINUTE));
  const isEarly = ({ minute }: Ending): boolean => end - minute > LEAST_SILENCE_MINUTES;
  const endings = await endingsOf(selection, isEarly);
  const early = [...endings.values()].filter(isEarly);
  if (early.length === 0) return new Map();

  const upToTheEnd = { from: (await reader.historyAround(range)).from, to: range.to };
  const latest = { ...selection, deviceIds: devicesOf(early), range: upToTheEnd };
  const points = groupedBy(
    await endPoints(latest, 'last', POINTS_JUDGED),
    ({ series }) => series.key,
  );
  const silent = early.filter(({ series: { key }, minute }) => {
    const spacing = Math.max(medianSpacing(points.get(key) ?? [], tier) ?? 0, intervalOf(key));
    return end - minute > SPACINGS_OF_SILENCE * spacing;
  });

  const stopped = new Map(silent.map(({ series, minute }) => [series.key, minute]));
  const byDevice = groupedBy(endings.values(), ({ series }) => series.deviceId);
  const deviceIds = devicesOf(silent).filter((id) => byDevice.get(id)?.length !== 1);
  for (const { lifetimes } of await channelsOf({ ...selection, deviceIds })) {
    const own = lifetimes.flatMap(({ series }) => endings.get(series.key) ?? []);
    const last = Math.max(...own.map(({ minute }) => minute));
    for (const { series, minute } of own) if (minute < last) stopped.delete(series.key);
  }
  return stopped;
}

/** Where each series ends in the range. A coarser tier may hold readings that a finer one has lost. */
async function endingsOf(
  selection: Selection,
  isEarly: (ending: Ending) => boolean,
): Promise<Map<string, Ending>> {
  const { reader, range } = selection;
  const endings = new Map<string, Ending>();
  let { deviceIds } = selection;
  for (const tier of reader.tiers.filter((one) => one >= selection.tier)) {
    for (const { series, minute } of await endPoints({ reader, tier, deviceIds, range }, 'last')) {
      const windowEnd = reader.windows[tier].end(minute);
      const known = endings.get(series.key);
      // A window that reaches past the range may hold only later readings.
      if (known && (known.minute >= minute || windowEnd > range.to)) continue;
      endings.set(series.key, { series, minute: windowEnd - 1 });
    }
    const all = [...endings.values()];
    const [heard, doubted] = [all, all.filter(isEarly)].map((some) => new Set(devicesOf(some)));
    deviceIds = deviceIds.filter((id) => doubted.has(id) || !heard.has(id));
  }
  return endings;
}
