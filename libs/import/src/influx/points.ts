import { type Field, parseTimestamp, quote, UNSTORABLE, valueAdvice } from '#readings';
import { type GapTest, gapTest, numberIn } from '../csv/numbers';
import type { Reader } from '../files/format';
import { errorAt, type Input } from '../files/input';
import { BadRowError, type Notes } from '../files/notes';
import type { ImportOptions, Pair } from '../files/options';
import { type Cell, checkRequired, fieldNamed, hasValue, storable } from '../rows/fields';
import { messagesOf } from '../rows/messages';
import { marksOf, type Pass, type Reading, seriesOf, storedMsOf } from '../rows/reading';

/** One row of a file that InfluxDB wrote. It may hold only some of a point's fields. */
export interface Point {
  readonly line: number;
  /** The database and retention policy, where the file names them. */
  readonly database?: string;
  readonly measurement: string;
  readonly tags: readonly Pair[];
  readonly fields: readonly Pair[];
  readonly time: string;
}

const PLAIN_NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;

const KEPT_TAGS = 'tags are kept, and tell series apart, unless --tag names the ones to keep';

const valueOf = (pairs: readonly Pair[], key: string): string | undefined =>
  pairs.find(([name]) => name === key)?.[1];

/** Turns points into readings. The flags that name a table's columns here name fields and tags. */
class PointReader {
  private readonly isGap: GapTest;
  private readonly settings: readonly Field[];
  /** The fields that any point has had. A file may give each of a point's fields on its own row. */
  private readonly found = new Set<string>();
  /** The first point that had a value. The others must come from where it does. */
  private first: Point | undefined;
  private readonly noted = new Set<string>();

  constructor(
    private readonly pass: Pass,
    private readonly fields: readonly Pair[],
  ) {
    this.isGap = gapTest(pass.options);
    this.settings = fields.map(([name]) => fieldNamed(name, pass.options));
  }

  async *readingsOf(points: AsyncIterable<Point>): AsyncGenerator<Reading[]> {
    for await (const point of points) {
      const reading = this.pass.notes.attempt(() => this.read(point));
      if (reading) yield [reading];
    }
    checkRequired(this.pass.input.name, [...this.found], this.pass.options);
  }

  private read(point: Point): Reading | undefined {
    const { input, options, notes } = this.pass;
    const { line, measurement, time } = point;
    const skip = (what: string): void => notes.add(input, `line ${line}`, what, true);
    if (measurement !== (options.measurement ?? measurement)) {
      skip(`of other measurements than ${quote(options.measurement)}`);
      return undefined;
    }
    this.noteOtherFields(point);
    const values = this.fields.map(([, key], at) => this.cellOf(point, key, this.settings[at]));
    if (!values.some(hasValue)) {
      skip(values.includes(null) ? 'with no values' : 'of other fields');
      return undefined;
    }
    this.checkOrigin(point);
    const stampedMs = parseTimestamp(time, options.zone, marksOf(options));
    if (typeof stampedMs !== 'number') {
      throw new BadRowError(
        input,
        line,
        time === '' ? 'the row has values but no time' : stampedMs.detail,
      );
    }
    return {
      line,
      series: this.seriesOf(point),
      ms: storedMsOf(this.pass, line, time, stampedMs),
      values,
    };
  }

  private noteOtherFields({ fields }: Point): void {
    for (const [name] of fields) {
      if (this.fields.some(([, key]) => key === name)) continue;
      this.noteOnce(name, 'fields are left out unless USAGE_FIELDS or --field names them');
    }
  }

  private noteOnce(name: string, what: string): void {
    const key = what + name;
    if (this.noted.has(key)) return;
    this.noted.add(key);
    this.pass.notes.add(this.pass.input, quote(name), what);
  }

  private cellOf({ line, fields }: Point, key: string, field: Field): Cell {
    const text = valueOf(fields, key);
    if (text === undefined) return undefined;
    this.found.add(field.name);
    if (this.isGap(text, field)) return null;
    const given = field.type ? text : this.numberOf(line, key, text);
    const value = storable(field, given);
    if (value !== null) return value;
    const problem = `${quote(text)} in field ${quote(key)} cannot be stored; ${valueAdvice(field, given)}`;
    throw new BadRowError(this.pass.input, line, problem);
  }

  private numberOf(line: number, key: string, text: string): number {
    const { decimal } = this.pass.options;
    const value = decimal ? numberIn(text, decimal) : PLAIN_NUMBER.test(text) ? Number(text) : NaN;
    if (value !== undefined && Number.isFinite(value)) return value;
    const remedy = /^[\d.,-]+$/.test(text)
      ? 'give --decimal if a spreadsheet wrote it'
      : 'name it with --gap';
    throw new BadRowError(
      this.pass.input,
      line,
      `${quote(text)} in field ${quote(key)} is not a number; correct it, or ${remedy}`,
    );
  }

  /** A database often holds the same use twice, as readings and as their rollups. */
  private checkOrigin(point: Point): void {
    const first = (this.first ??= point);
    const problem = (what: 'measurement' | 'database', remedy: string): Error =>
      errorAt(
        this.pass.input,
        `line ${point.line}`,
        `the ${what} is ${quote(point[what])}, but that of line ${first.line} is ${quote(first[what])}, and their readings would be mixed; ${remedy}`,
      );
    if (point.measurement !== first.measurement)
      throw problem('measurement', 'choose one with --measurement');
    if (point.database !== first.database)
      throw problem('database', 'export one database and retention policy at a time');
  }

  private seriesOf({ line, tags }: Point): string {
    const { input, options, notes } = this.pass;
    const deviceKey = options.deviceColumn ?? options.lineDeviceTag ?? options.deviceTag;
    const id = options.device === undefined ? (valueOf(tags, deviceKey) ?? '') : '';
    if (id === '' && options.device === undefined) {
      const keys = tags.map(([key]) => quote(key)).join(', ') || 'none';
      throw new BadRowError(
        input,
        line,
        `there is no tag ${quote(deviceKey)} for the device id (the tags are ${keys}); give --device-column TAG or --device ID`,
      );
    }
    for (const [name, key] of options.tag ?? []) {
      if (valueOf(tags, key) !== undefined) continue;
      notes.add(input, `line ${line}`, `there is no tag ${quote(key)} for --tag ${name}`);
    }
    const kept =
      options.tag?.map(([name, key]): Pair => [name, valueOf(tags, key) ?? '']) ??
      tags.filter(([key]) => key !== deviceKey).sort(([a], [b]) => (a < b ? -1 : 1));
    if (!options.tag) for (const [key] of kept) this.noteOnce(key, KEPT_TAGS);
    const unstorable = [id, ...kept.flat()].find((text) => UNSTORABLE.test(text));
    if (unstorable !== undefined) {
      throw new BadRowError(
        input,
        line,
        `${quote(unstorable)} holds a backslash or a control character, which cannot be stored; remove it`,
      );
    }
    return seriesOf(this.pass, line, id, kept);
  }
}

/** Reads a file of points as messages in Sluice's form. */
export function pointsReader(
  input: Input,
  options: ImportOptions,
  pointsOf: (notes: Notes) => AsyncIterable<Point>,
): Reader {
  const fields = options.field ?? options.usageFields.map(({ name }): Pair => [name, name]);
  const fieldNames = fields.map(([name]) => name);
  return (notes) => {
    const pass = { input, options, notes };
    return messagesOf(new PointReader(pass, fields).readingsOf(pointsOf(notes)), fieldNames, pass);
  };
}
