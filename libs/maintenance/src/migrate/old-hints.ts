// Format 2 stored a hint at each odd reading of a register, and worked its event out when asked. A
// migration stores the events themselves. Where it cannot judge a reading, the hint becomes one.
import { cellsOfEvent, encodeEvents, type Layout, type Run, type Series, tagsOf } from '#readings';
import { registerFields } from '#registers';
import type { Measurement } from '#storage';
import { minuteOf } from '../copy';
import { pagesOf } from '../measurements';
import type { Shard } from '../shard';

/** A reading of some registers, which may be odd. */
export interface Hint {
  readonly series: Series;
  readonly minute: number;
  readonly fields: readonly number[];
}

export const hintsOf = ({ admin, settings }: Shard): Measurement => ({
  bucket: admin.measurementOf('events').bucket,
  name: `${settings.MEASUREMENT_PREFIX}_hints`,
});

export async function readHints(shard: Shard, deviceIds: readonly string[]): Promise<Hint[]> {
  const { layout } = shard.reader;
  const registers = registerFields(layout);
  const hints: Hint[] = [];
  if (registers.length === 0) return hints;
  const selection = { deviceIds, from: -Infinity, to: Infinity };
  for await (const page of pagesOf(shard, hintsOf(shard), selection)) {
    for (const point of page) {
      const series = { key: point.key, deviceId: tagsOf(point.key)[layout.deviceTag] };
      const fields = registers.filter((field) => point.fields.has(layout.fields[field].name));
      hints.push({ series, minute: minuteOf(point), fields });
    }
  }
  return hints;
}

/** The row of events which says that a reading could not be judged. */
export function uncheckedEvents(layout: Layout, { series, minute, fields }: Hint): Run {
  const event = { series, minute, from: minute, to: minute + 1, amount: 0, readings: 1 };
  const cells = fields.map((field) => cellsOfEvent({ ...event, kind: 'unchecked', field }));
  return encodeEvents(layout.fields, series, cells);
}
