import { InputError } from '#common';
import { type Cell, escapeMeasurement, type InfluxClient, messageOf, type Target } from '#influx';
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

/** The order of a sum moves its last digits. */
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

function valueOf(cell: NonNullable<Cell>, isInteger: boolean): number | string {
  if (typeof cell === 'string') return showLineBreaks(quoteText(cell));
  if (typeof cell === 'boolean') return String(cell);
  return isInteger ? `${cell}i` : cell;
}

export async function readPoints(
  client: InfluxClient,
  target: Target,
  isWanted: (measurement: string) => boolean = () => true,
): Promise<Points> {
  const [keys, stored] = await client.query(target, [
    'SHOW FIELD KEYS',
    'SELECT * FROM /./ GROUP BY *',
  ]);
  const integers = new Set(
    keys.flatMap(({ name = '', values = [] }) =>
      values.filter(([, type]) => type === 'integer').map(([key]) => `${name} ${String(key)}`),
    ),
  );
  const points = new Map<string, Point>();
  for (const { name = '', tags = {}, columns, values = [] } of stored) {
    if (!isWanted(name)) continue;
    const series = [escapeMeasurement(name), seriesKey(tags)].filter(Boolean).join(',');
    for (const [seconds, ...row] of values) {
      const time = new Date(Number(seconds) * 1000).toISOString().replace(':00.000Z', 'Z');
      const fields = row.flatMap((cell, index) => {
        const key = columns[index + 1];
        return cell === null ? [] : [[key, valueOf(cell, integers.has(`${name} ${key}`))] as const];
      });
      const text = fields.map(([key, value]) => `${key.replace(/[,=" ]/g, '\\$&')}=${value}`);
      const line = `${series} ${text.join(',')} ${time}`;
      points.set(`${series} ${time}`, { fields: new Map(fields), line });
    }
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
