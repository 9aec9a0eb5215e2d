// Reads and writes points as they are stored, for a copy.
import { InputError } from '#common';
import { quoteText, seriesKey, type Value } from '#readings';
import type { FieldTypes, PointSelection, RawPoint } from '#storage';
import { messageOf } from '../http/errors';
import type { InfluxMeasurement } from '../http/node';
import { selectDevices } from '../http/influxql';
import { escapeMeasurement } from '../write/lines';

/** A reply holds at most this many rows of each series. */
const PAGE_ROWS = 2000;

/** Parses a time such as `2026-07-01T00:00:00.25Z`. */
function nanosecondsOf(time: string): bigint {
  const fraction = time.slice(20, -1).padEnd(9, '0');
  return BigInt(Date.parse(`${time.slice(0, 19)}Z`)) * 1_000_000n + BigInt(fraction);
}

/** Reads the next page. Times are asked for as text, as a number would round them. */
export async function readPage(
  measurement: InfluxMeasurement,
  selection: PointSelection,
  afterNs: bigint | undefined,
): Promise<RawPoint[]> {
  const after = afterNs === undefined ? '' : ` AND time>${String(afterNs)}`;
  const statementOf = (source: string): string =>
    `SELECT *::field ${source}${after} GROUP BY * LIMIT ${PAGE_ROWS}`;
  const result = await selectDevices(measurement, selection, statementOf, true);
  const rowsRead = new Map<string, number>();
  // The limit is per series, so the page is whole only up to where the first of them was cut.
  let cutNs: bigint | undefined;
  const points = result.flatMap(({ tags = {}, columns, values = [] }) => {
    const key = seriesKey(tags);
    return values.map((row) => {
      const timeNs = nanosecondsOf(String(row[0]));
      const count = (rowsRead.get(key) ?? 0) + 1;
      rowsRead.set(key, count);
      if (count === PAGE_ROWS && timeNs <= (cutNs ?? timeNs)) cutNs = timeNs;
      const fields = new Map<string, Value>();
      row.forEach((cell, at) => {
        if (at > 0 && cell !== null) fields.set(columns[at], cell);
      });
      return { key, timeNs, fields };
    });
  });
  return points.filter(({ timeNs }) => timeNs <= (cutNs ?? timeNs));
}

function encodeField(measurement: string, types: FieldTypes, name: string, value: Value): string {
  const key = name.replace(/[,=" ]/g, '\\$&');
  if (typeof value === 'string') return `${key}=${quoteText(value)}`;
  const type = types.get(name)?.[0];
  if (type === 'float' || type === 'boolean') return `${key}=${String(value)}`;
  if (type && Number.isSafeInteger(value)) {
    return `${key}=${String(value)}${type === 'unsigned' ? 'u' : 'i'}`;
  }
  const why = type ? 'is an integer too large to be read exactly' : 'is new since the start';
  throw new InputError(
    `The field ${JSON.stringify(name)} of ${measurement} ${why}, so it cannot be copied`,
  );
}

export async function writeRawPoints(
  measurement: InfluxMeasurement,
  types: FieldTypes,
  points: readonly RawPoint[],
): Promise<void> {
  const escaped = escapeMeasurement(measurement.name);
  const lines = points.map(({ key, fields, timeNs }) => {
    const encoded = [...fields].map((field) => encodeField(measurement.name, types, ...field));
    return `${escaped},${key} ${encoded.join(',')} ${String(timeNs)}`;
  });
  const { client, target } = measurement;
  const reply = await client.write(target, lines.join('\n'), 'ns');
  if (reply.status === 204) return;
  if (reply.status === 413 && points.length > 1) {
    await writeRawPoints(measurement, types, points.slice(0, points.length >> 1));
    await writeRawPoints(measurement, types, points.slice(points.length >> 1));
  } else if (reply.status === 400 || reply.status === 422) {
    const detail = `refused a copy: ${messageOf(reply)}. ${target.name} needs the retention, limits and field types of where the points come from, and no PAST LIMIT during the move`;
    throw client.error({ kind: 'misconfigured', detail });
  } else {
    throw client.errorOf(reply, target);
  }
}
