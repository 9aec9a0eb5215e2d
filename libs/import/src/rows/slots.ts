import {
  type Field,
  MS_PER_MINUTE,
  quote,
  secondValueVerdict,
  toRowValue,
  type Value,
} from '#readings';
import { isoOf } from '../files/message';
import { BadRowError } from '../files/notes';
import { fieldNamed, hasValue } from './fields';
import { type Pass, type Reading, slotMsOf } from './reading';

const REPEATED = 'with the same minute and values as an earlier one';

/**
 * Judges the rows that fall in one slot of a series by the worker's rule, so that no message is
 * published which a worker would refuse.
 */
export class SlotJudge {
  private readonly fields: readonly Field[];
  private kept: Reading[] = [];
  /** For each field whose values contradict each other, the line at which that was found. */
  private readonly clashes = new Map<number, number>();

  constructor(
    private readonly pass: Pass,
    fieldNames: readonly string[],
  ) {
    this.fields = fieldNames.map((name) => fieldNamed(name, pass.options));
  }

  /** Gives the rows of one slot that are to be published, in order of time. */
  judge(rows: Reading[]): Reading[] {
    if (rows.length === 1) return rows;
    this.kept = [];
    this.clashes.clear();
    for (const row of rows.sort((a, b) => a.line - b.line)) this.add(row);
    return this.kept.sort((a, b) => a.ms - b.ms);
  }

  private add(reading: Reading): void {
    const { input, notes } = this.pass;
    // A row that holds a whole day may fill both the hour that the clocks skip and the next, which
    // are one instant. The two values of a sum are added, so that the day's total is kept.
    const sameRow = this.kept.find(
      (row) => row.line === reading.line && row.isMoved !== reading.isMoved,
    );
    const values = [...reading.values];
    for (const [field, value] of reading.values.entries()) {
      if (!hasValue(value)) continue;
      if (sameRow && this.fields[field].fn === 'sum') {
        sameRow.values[field] = Number(sameRow.values[field] ?? 0) + Number(value);
        values[field] = null;
        continue;
      }
      const verdict = this.verdictOn(reading, field, value);
      if (verdict === 'clash') return;
      if (verdict === 'repeat') values[field] = null;
    }
    if (values.some(hasValue)) this.kept.push({ ...reading, values });
    else if (sameRow)
      notes.add(
        input,
        `line ${reading.line}`,
        'the hour after it has values too, so the two are added',
      );
    else notes.add(input, `line ${reading.line}`, REPEATED, true);
  }

  private verdictOn(reading: Reading, field: number, value: Value): 'repeat' | 'fold' | 'clash' {
    if (this.clashes.has(field)) {
      this.rejectForClash(field, reading);
      return 'clash';
    }
    const column = this.fields[field];
    for (const earlier of this.kept) {
      const first = earlier.values[field];
      if (!hasValue(first)) continue;
      const apartMs = reading.ms - earlier.ms;
      // Equal amounts under 02:00 and 03:00 are two readings, and not one that is repeated.
      const verdict =
        column.fn === 'sum' && earlier.isMoved !== reading.isMoved
          ? 'clash'
          : secondValueVerdict(
              column.fn,
              toRowValue(column, first),
              toRowValue(column, value),
              apartMs,
            );
      if (verdict === 'clash') this.clash(field, reading, earlier);
      if (verdict !== 'fold') return verdict;
    }
    return 'fold';
  }

  /** Nothing says which of the values is right, so the slot keeps no row that has the field. */
  private clash(field: number, reading: Reading, earlier: Reading): void {
    const { input, options, notes } = this.pass;
    const slotMs = slotMsOf(options);
    const unit = slotMs === MS_PER_MINUTE ? 'minute' : 'second';
    const remedies = [
      earlier.isMoved !== reading.isMoved &&
        'the clocks skip one of the two times, so check TIME_ZONE',
      unit === 'minute' &&
        reading.ms !== earlier.ms &&
        'set JOURNAL=auto or JOURNAL=1s here and for the workers to add up the readings of a minute',
      'tell them apart with --tag or --device-column',
      options.repeatedHour &&
        options.repeatedHour !== 'in-order' &&
        'give --repeated-hour in-order',
    ];
    const problem = `${this.fields[field].name} is ${quote(reading.values[field])}, and line ${earlier.line} has ${quote(earlier.values[field])} for the same series and ${unit} (${isoOf(reading.ms - (reading.ms % slotMs))}), and only one can be stored; ${remedies.filter(Boolean).join(', ')}, or remove one`;
    notes.reject(new BadRowError(input, reading.line, problem));
    this.clashes.set(field, reading.line);
    const hasField = ({ values }: Reading): boolean => hasValue(values[field]);
    for (const row of this.kept.filter(hasField)) this.rejectForClash(field, row);
    this.kept = this.kept.filter((row) => !hasField(row));
  }

  private rejectForClash(field: number, { line }: Reading): void {
    const problem = `${this.fields[field].name} is among the values that clash at line ${String(this.clashes.get(field))}, so none of them is published`;
    this.pass.notes.reject(new BadRowError(this.pass.input, line, problem));
  }
}
