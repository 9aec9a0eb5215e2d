import { readsZero } from '#readings';
import { endPoints } from '../scan/ends';
import { type Batch, devicesOf, groupedBy, type Selected } from '../scan/select';
import type { StepEvent } from './event';

/** A shorter silence moves too little to be worth a warning. */
const LEAST_SILENCE_MINUTES = 60;
/** A silence is an outage if it is longer than this many of the series' usual intervals. */
const USUAL_INTERVALS = 3;
const POINTS_JUDGED = 30;

/**
 * Finds the registers whose first step in the range ends an outage that began before it. The range
 * then holds earlier use, although it may have all its samples.
 */
export async function carriedInOf(
  batch: Batch,
  field: number,
  previous: Iterable<Selected>,
): Promise<StepEvent[]> {
  const { reader, range } = batch;
  const { fields, registerGapMinutes } = reader.layout;
  const silent = [...previous].filter(({ minute }) => range.from - minute > LEAST_SILENCE_MINUTES);
  const selection = { ...batch, tier: 0, deviceIds: devicesOf(silent) };
  const readings = (await endPoints(selection, 'first', POINTS_JUDGED)).filter(
    ({ cells }) => cells[field] || (cells[field] === 0 && readsZero(fields[field])),
  );
  const byKey = groupedBy(readings, ({ series }) => series.key);
  return silent.flatMap(({ series, minute: previousMinute, cells: [value] }): StepEvent[] => {
    const own = byKey.get(series.key);
    if (!own) return [];
    const steps = own.slice(1).map(({ minute }, at) => minute - own[at].minute);
    const usual = steps.sort((a, b) => a - b).at(steps.length >> 1) ?? Infinity;
    const [{ minute, cells }] = own;
    const amount = cells[field] - value;
    // A fall and a step past the gap have events of their own.
    const isBooked =
      minute - previousMinute <= registerGapMinutes &&
      (amount > 0 || (amount < 0 && fields[field].mode === 'net'));
    const isOutage = range.from - previousMinute > USUAL_INTERVALS * usual;
    return isBooked && isOutage
      ? [{ kind: 'carried-in', series, field, minute, previousMinute, amount }]
      : [];
  });
}
