import { InputError } from '#common';
import {
  escapeMeasurement,
  type InfluxClient,
  messageOf,
  readEveryPoint,
  type StoredField,
  type Target,
} from '#influx';
import { quoteText, seriesKey } from '#readings';
import type { Comparison } from './comparison';
import { POINTS_FILE } from './folder';

interface Point {
  /** A float is a number. Any other value is its text in line protocol, so `1i` is not `1`. */
  readonly fields: ReadonlyMap<string, number | string>;
  /** In the form of expected.lp, so that it can be pasted there. */
  readonly line: string;
}

/** Points by series and time. */
type Points = ReadonlyMap<string, Point>;

/** A sum's last digits depend on the order in which it was added up. */
const RELATIVE_TOLERANCE = 1e-9;

/** Line protocol has no escape for a line break in a text, but expected.lp has a point on each line. */
const showLineBreaks = (text: string): string =>
  text.replaceAll('\n', '\\n').replaceAll('\r', '\\r');

const withLineBreaks = (line: string): string =>
  line.replace(/="(?:[^"\\]|\\.)*"/g, (text) =>
    text.replace(/\\./g, (escape) => ({ '\\n': '\n', '\\r': '\r' })[escape] ?? escape),
  );

function withEpochTime(line: string): string {
  const [, start, time = ''] = /^(.*) (\d+|\d{4}-\S+(?:Z|[+-]\d\d:\d\d))$/s.exec(line) ?? [];
  const seconds = /^\d+$/.test(time) ? Number(time) : Date.parse(time) / 1000;
  if (Number.isNaN(seconds)) {
    throw new InputError(
      `End this line of ${POINTS_FILE} with a time like 2025-07-01T10:00Z: ${line}`,
    );
  }
  return `${start} ${seconds}`;
}

/** InfluxDB itself parses the expected lines, so their order and spelling do not matter. */
export async function writePoints(
  client: InfluxClient,
  target: Target,
  lines: readonly string[],
): Promise<void> {
  const reply = await client.write(target, lines.map(withEpochTime).map(withLineBreaks).join('\n'));
  if (reply.status === 204) return;
  if (reply.status !== 400 && reply.status !== 422) throw client.errorOf(reply, target);
  const why = client.forLog(messageOf(reply));
  throw new InputError(`InfluxDB cannot read ${POINTS_FILE} (${why}); write it in line protocol`);
}

function valueOf({ value, isInteger }: StoredField): number | string {
  if (typeof value === 'string') return showLineBreaks(quoteText(value));
  if (typeof value === 'boolean') return String(value);
  return isInteger ? `${value}i` : value;
}

export async function readPoints(
  client: InfluxClient,
  target: Target,
  isWanted: (measurement: string) => boolean = () => true,
): Promise<Points> {
  const points = new Map<string, Point>();
  for (const { measurement, tags, seconds, fields } of await readEveryPoint(client, target)) {
    if (!isWanted(measurement)) continue;
    const series = [escapeMeasurement(measurement), seriesKey(tags)].filter(Boolean).join(',');
    const time = new Date(seconds * 1000).toISOString().replace(':00.000Z', 'Z');
    const values = fields.map((field) => [field.key, valueOf(field)] as const);
    const text = values.map(([key, value]) => `${key.replace(/[,=" ]/g, '\\$&')}=${value}`);
    const line = `${series} ${text.join(',')} ${time}`;
    points.set(`${series} ${time}`, { fields: new Map(values), line });
  }
  return points;
}

function samePoint(one: Point, other: Point): boolean {
  return [...one.fields.keys(), ...other.fields.keys()].every((key) => {
    const [a, b] = [one.fields.get(key), other.fields.get(key)];
    if (typeof a !== 'number' || typeof b !== 'number') return a === b;
    return Math.abs(a - b) <= RELATIVE_TOLERANCE * Math.max(Math.abs(a), Math.abs(b));
  });
}

export function comparePoints(expected: Points, stored: Points): Comparison {
  const keys = [...new Set([...expected.keys(), ...stored.keys()])].sort();
  return {
    differences: keys.flatMap((key) => {
      const [wanted, found] = [expected.get(key), stored.get(key)];
      if (wanted && found && samePoint(wanted, found)) return [];
      return [...(wanted ? [`- ${wanted.line}`] : []), ...(found ? [`+ ${found.line}`] : [])];
    }),
    passingLines: keys.flatMap((key) => stored.get(key)?.line ?? []),
  };
}
