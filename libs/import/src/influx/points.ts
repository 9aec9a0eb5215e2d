import {
  type Field,
  parseTimestamp,
  parseValue,
  quote,
  type RowValue,
  valueAdvice,
} from '#readings';
import { type GapTest, gapTest, numberIn } from '../csv/numbers';
import { AmbiguityError, BadRowError, type InputFile } from '../files/input-file';
import type { Recorded } from '../files/message';
import { marksOf, type Pair } from '../files/options';
import type { Spool } from '../files/spool';
import { MessageMaker } from '../rows/messages';
import { checkRequired, fieldNamed, isValue } from '../rows/reading';
import { seriesOf } from '../rows/series';

/** One row of a file that InfluxDB wrote. It may hold only some of a point's fields. */
export interface Point {
  readonly line: number;
  /** The database and retention policy, where the file names them. */
  readonly database?: string;
  readonly measurement: string;
  readonly tags: ReadonlyMap<string, string>;
  readonly fields: ReadonlyMap<string, string>;
  readonly time: string;
}

/** A database often holds the same use twice, as readings and as their rollups. */
const ONE_ORIGIN = [
  ['measurement', 'choose one with --measurement'],
  ['database', 'export one database and retention policy at a time'],
] as const;

const FLOAT: Field = { name: '', fn: 'sum', int: false };

/** Turns points into messages. The flags that name a table's columns here name fields and tags. */
export class PointReader {
  private readonly isGap: GapTest;
  private readonly fields: readonly Field[];
  /** For each of the fields, its name in the file. */
  private readonly keys: readonly string[];
  private readonly messages: MessageMaker;
  /** The fields that any point has had. A file may give each of a point's fields on its own row. */
  private readonly found = new Set<string>();
  /** The first point that had a value. The others must come from where it does. */
  private first: Point | undefined;

  constructor(private readonly file: InputFile) {
    const { options } = file;
    const pairs = options.field ?? options.usageFields.map(({ name }): Pair => [name, name]);
    this.isGap = gapTest(options);
    this.fields = pairs.map(([name]) => fieldNamed(name, options));
    this.keys = pairs.map(([, key]) => key);
    this.messages = new MessageMaker(file, this.fields, false);
  }

  add(point: Point): void {
    const { file } = this;
    const { measurement = point.measurement } = file.options;
    if (point.measurement === measurement) file.attempt(point.line, () => this.read(point));
    else file.skip(point.line, `of other measurements than ${quote(measurement)}`);
  }

  finish(): Spool<Recorded> {
    checkRequired(this.file, [...this.found]);
    return this.messages.finish();
  }

  private read(point: Point): void {
    const { file, keys, messages } = this;
    const { line, fields, time } = point;
    for (const key of fields.keys()) {
      if (keys.includes(key)) continue;
      file.noteName(key, 'fields are left out unless USAGE_FIELDS or --field names them');
    }
    const values = keys.map((key, at) => this.valueOf(fields.get(key), key, this.fields[at]));
    if (!values.some(isValue)) {
      file.skip(line, keys.some((key) => fields.has(key)) ? 'with no values' : 'of other fields');
      return;
    }
    const first = (this.first ??= point);
    for (const [what, remedy] of ONE_ORIGIN) {
      if (point[what] === first[what]) continue;
      throw new AmbiguityError(
        `the ${what} is ${quote(point[what])}, but that of line ${first.line} is ${quote(first[what])}, and their readings would be mixed; ${remedy}`,
      );
    }
    if (time === '') throw new BadRowError('the row has values but no time');
    const stampedMs = parseTimestamp(time, file.options.zone, marksOf(file.options));
    if (typeof stampedMs !== 'number') throw new BadRowError(stampedMs.detail);
    const series = this.seriesOf(point);
    const ms = messages.storedMsOf(line, time, stampedMs);
    messages.add(series, { line, ms, values, isMoved: false });
  }

  private valueOf(text: string | undefined, key: string, field: Field): RowValue {
    if (text === undefined) return NaN;
    this.found.add(field.name);
    if (this.isGap(text, field)) return NaN;
    const { decimal } = this.file.options;
    const number = decimal ? (numberIn(text, decimal) ?? NaN) : parseValue(FLOAT, text);
    const given = field.type ? text : number;
    const value = parseValue(field, given);
    if (isValue(value)) return value;
    const remedy = /^[\d.,-]+$/.test(text)
      ? 'give --decimal if a spreadsheet wrote it'
      : 'name it with --gap';
    const problem = isValue(given)
      ? `cannot be stored; ${valueAdvice(field, given)}`
      : `is not a number; correct it, or ${remedy}`;
    throw new BadRowError(`${quote(text)} in field ${quote(key)} ${problem}`);
  }

  private seriesOf({ line, tags }: Point): string {
    const { file } = this;
    const { device, deviceColumn, lineDeviceTag, deviceTag, tag: wanted } = file.options;
    const deviceKey = deviceColumn ?? lineDeviceTag ?? deviceTag;
    const id = device === undefined ? (tags.get(deviceKey) ?? '') : '';
    if (id === '' && device === undefined) {
      const keys = [...tags.keys()].map((key) => quote(key)).join(', ') || 'none';
      throw new BadRowError(
        `there is no tag ${quote(deviceKey)} for the device id (the tags are ${keys}); give --device-column TAG or --device ID`,
      );
    }
    const kept = wanted?.map(([name, key]): Pair => {
      if (!tags.has(key)) file.note(line, `there is no tag ${quote(key)} for --tag ${name}`);
      return [name, tags.get(key) ?? ''];
    });
    if (kept) return seriesOf(file, line, id, kept);
    const others = [...tags].filter(([key]) => key !== deviceKey);
    for (const [key] of others) {
      file.noteName(
        key,
        'tags are kept, and tell series apart, unless --tag names the ones to keep',
      );
    }
    return seriesOf(file, line, id, others);
  }
}
