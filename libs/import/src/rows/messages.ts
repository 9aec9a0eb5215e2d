import {
  type Field,
  FORMAT_ATTRIBUTE,
  fromRowValue,
  isLikelyUnset,
  isPlausible,
  MINUTES_PER_DAY,
  MS_PER_MINUTE,
  quote,
  shiftMsOf,
} from '#readings';
import { BadRowError, type InputFile } from '../files/input-file';
import { isoOf, type Recorded } from '../files/message';
import { marksOf } from '../files/options';
import { Spool } from '../files/spool';
import { isValue, type Reading, slotMsOf } from './reading';
import { joinedRows, judgedRows } from './slots';
import { REMEMBERED_ROWS, RowWindow } from './window';

/** With this attribute, a worker takes a message as it is: unmapped, as JSON, and not shifted again. */
const ATTRIBUTES = { [FORMAT_ATTRIBUTE]: 'json' };

/** A message that is being written. */
interface Draft {
  readonly series: string;
  readonly line: number;
  readonly readings: string[];
  count: number;
  earliestMs: number;
  latestMs: number;
}

/**
 * Turns a file's readings into messages in Sluice's own form. Each has one series and whole minutes,
 * since a worker can fold a minute's readings only if one message has them all.
 */
export class MessageMaker {
  private readonly messages = new Spool<Recorded>();
  private readonly window: RowWindow;
  private readonly rowsPerMessage: number;
  private readonly shiftMs: number;
  private readonly keys: readonly string[];

  /** With `writesGaps`, a field that has no value is null. Without, it is left out unless required. */
  constructor(
    private readonly file: InputFile,
    private readonly fields: readonly Field[],
    private readonly writesGaps: boolean,
  ) {
    const { options } = file;
    const isPaced = options.rate !== undefined || options.speed !== undefined;
    this.rowsPerMessage = isPaced ? 1 : MINUTES_PER_DAY;
    this.window = new RowWindow({
      // With JOURNAL=1s each second stands alone, so a paced run can send it when it is due.
      spanMs: options.journal === '1s' ? 1000 : MS_PER_MINUTE,
      fieldCount: fields.length,
      rowsPerMessage: this.rowsPerMessage,
      roundRows: REMEMBERED_ROWS,
    });
    this.shiftMs = shiftMsOf(marksOf(options), options.journal);
    this.keys = fields.map(({ name }) => `,${JSON.stringify(name)}:`);
    for (const { name } of fields) {
      if (options.usageFields.some((field) => field.name === name)) continue;
      file.note(`--field ${name}`, 'a worker stores a field only if USAGE_FIELDS has it');
    }
    if (options.usualMarks === 'end' && options.timestampMarks === undefined) {
      file.note(
        'TIMESTAMP_MARKS=end',
        'each row is stored one slot before its time; what Sluice stored or exported is already so, and takes --timestamp-marks start',
      );
    }
  }

  /** Gives the time at which a row is stored, if its timestamp is `text` and means `stampedMs`. */
  storedMsOf(line: number, text: string, stampedMs: number): number {
    const ms = stampedMs - this.shiftMs;
    if (!isPlausible(ms, this.file.options.nowMs)) {
      throw new BadRowError(
        `${quote(text)} is ${isoOf(ms)}, and the worker refuses times before 2000 or over an hour ahead; check --time-format and TIME_ZONE`,
      );
    }
    if (isLikelyUnset(ms)) {
      this.file.note(
        line,
        "times in the year 2000 are published, but suggest that a meter's clock was not set",
      );
    }
    return ms;
  }

  add(series: string, reading: Reading): void {
    if (this.window.add(series, reading)) this.write(false);
  }

  finish(): Spool<Recorded> {
    this.write(true);
    return this.messages;
  }

  private write(isEnd: boolean): void {
    const { file, fields } = this;
    const written: (Recorded & { where: number })[] = [];
    let draft: Draft | undefined;
    this.window.release((series, span) => {
      const rows = span.length > 1 ? judgedRows(file, fields, span) : span;
      if (rows.length === 0) return;
      if (draft?.series !== series || draft.count >= this.rowsPerMessage) {
        if (draft) written.push(messageOf(draft));
        const [{ line }] = span;
        draft = { series, line, readings: [], count: 0, earliestMs: Infinity, latestMs: -Infinity };
      }
      draft.count += rows.length;
      draft.earliestMs = Math.min(draft.earliestMs, rows[0].ms);
      draft.latestMs = Math.max(draft.latestMs, rows[rows.length - 1].ms);
      for (const reading of rows.length > 1 ? joinedRows(rows, slotMsOf(file.options)) : rows) {
        draft.readings.push(this.jsonOf(reading));
      }
    }, isEnd);
    if (draft) written.push(messageOf(draft));
    this.messages.add(written.sort((a, b) => a.where - b.where));
  }

  /** A worker refuses a reading that lacks a required field's key, but takes null as a gap. */
  private jsonOf({ ms, values }: Reading): string {
    let json = `{"timestamp":"${isoOf(ms)}"`;
    for (let at = 0; at < values.length; at++) {
      const field = this.fields[at];
      if (!isValue(values[at]) && !this.writesGaps && !field.required) continue;
      const value = fromRowValue(field, values[at]);
      json += this.keys[at] + (typeof value === 'string' ? JSON.stringify(value) : String(value));
    }
    return `${json}}`;
  }
}

function messageOf(draft: Draft): Recorded & { where: number } {
  const { series, line, readings, count, earliestMs, latestMs } = draft;
  const data = Buffer.from(`{${series},"readings":[${readings.join()}]}`);
  const rows = { count, series, earliestMs };
  return { data, attributes: ATTRIBUTES, where: line, latestMs, rows };
}
