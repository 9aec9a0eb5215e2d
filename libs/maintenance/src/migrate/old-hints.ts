// Format 2 stored a hint at each odd reading of a register, and worked its event out when asked. A
// migration stores the events themselves. Where it cannot judge a reading, the hint becomes one.
import { SluiceError } from '#common';
import { cellsOfEvent, encodeEvents, type Layout, type Run, type Series, tagsOf } from '#readings';
import { registerFields } from '#registers';
import type { Measurement } from '#storage';
import { minuteOf } from '../copy';
import { pagesOf } from '../measurements';
import type { Shard } from '../shard';
import type { Writer } from '../writer';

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
  const selection = { deviceIds, from: await shard.store.horizon('events'), to: Infinity };
  for await (const page of pagesOf(shard, hintsOf(shard), selection)) {
    for (const point of page) {
      const series = { key: point.key, deviceId: tagsOf(point.key)[layout.deviceTag] };
      const fields = registers.filter((field) => point.fields.has(layout.fields[field].name));
      hints.push({ series, minute: minuteOf(point), fields });
    }
  }
  return hints;
}

function uncheckedEvents(layout: Layout, { series, minute, fields }: Hint): Run {
  const event = { series, minute, from: minute, to: minute + 1, amount: 0, readings: 1 };
  const cells = fields.map((field) => cellsOfEvent({ ...event, kind: 'unchecked', field }));
  return encodeEvents(layout.fields, series, cells);
}

/** Stores that some readings could not be judged. The hints are deleted later, so none may be refused. */
export async function storeUnchecked(
  writer: Writer,
  layout: Layout,
  hints: readonly Hint[],
): Promise<void> {
  const rows = hints.map((hint) => uncheckedEvents(layout, hint));
  const refusal = await writer.writeEvents(rows);
  if (refusal === undefined) return;
  const problem = `An earlier release's note of an odd reading could not be stored as an event: ${refusal}`;
  throw new SluiceError('store-failed', problem);
}
