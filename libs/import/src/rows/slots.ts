import { grouped } from '#common';
import {
  formatMinute,
  MS_PER_MINUTE,
  type Field,
  quote,
  secondValueVerdict,
  toRowValue,
  type Value,
} from '#readings';
import { BadRowError } from '../files/notes';
import { fieldNamed, hasValue } from './fields';
import { type Pass, type Reading, slotSecondsOf } from './reading';

/** Two rows of one slot are sure to meet if they are no further apart than this. */
export const REMEMBERED_ROWS = 100_000;

const FAR_APART = `rows go back to a span that their series covered over ${grouped(REMEMBERED_ROWS)} rows earlier; if they repeat one of its minutes, only one of the two is kept, so sort the file by time`;

interface Slot {
  rows: Reading[];
  /** For each field whose values contradict each other, the line at which that was found. */
  clashes?: Map<number, number>;
}

/**
 * Gathers the rows of each series' slot, and judges them by the worker's rule. A message replaces
 * the slots that it has, so the worker can fold a slot's readings only if one message has them all.
 */
export class Slots {
  /** The latest slots, in two generations so that memory is bounded. */
  private newer = new Map<string, Slot>();
  private older = new Map<string, Slot>();
  /** For each series and field, the first and last slot that has been let go. */
  private readonly spans = new Map<string, ([from: number, to: number] | undefined)[]>();
  private readonly fields: readonly Field[];
  private readonly slotMs: number;

  constructor(
    private readonly pass: Pass,
    private readonly fieldNames: readonly string[],
    private readonly rememberedRows = REMEMBERED_ROWS,
  ) {
    this.fields = fieldNames.map((name) => fieldNamed(name, pass.options));
    this.slotMs = slotSecondsOf(pass.options) * 1000;
  }

  /** Gives each slot's rows together, in order of time. */
  async *of(readings: AsyncIterable<Reading>): AsyncGenerator<Reading[]> {
    let count = 0;
    for await (const reading of readings) {
      this.add(reading);
      if (++count % this.rememberedRows === 0) yield* this.letGo();
    }
    yield* this.letGo();
    yield* this.letGo();
  }

  private *letGo(): Generator<Reading[]> {
    const slots = this.older;
    this.older = this.newer;
    this.newer = new Map();
    for (const [key, { rows }] of slots) {
      slots.delete(key);
      for (const row of rows) this.widenSpans(row);
      if (rows.length > 0) yield rows.sort((a, b) => a.ms - b.ms);
    }
  }

  private widenSpans({ series, ms, values }: Reading): void {
    const spans = this.spans.get(series) ?? [];
    this.spans.set(series, spans);
    const at = Math.floor(ms / this.slotMs);
    values.forEach((value, field) => {
      if (!hasValue(value)) return;
      const [from, to] = spans[field] ?? [at, at];
      spans[field] = [Math.min(from, at), Math.max(to, at)];
    });
  }

  private add(reading: Reading): void {
    const { input, notes } = this.pass;
    const at = Math.floor(reading.ms / this.slotMs);
    const key = `${at} ${reading.series}`;
    const slot = this.newer.get(key) ?? this.older.get(key) ?? { rows: [] };
    this.older.delete(key);
    this.newer.set(key, slot);

    const values = [...reading.values];
    for (const [field, value] of reading.values.entries()) {
      if (!hasValue(value)) continue;
      const verdict = this.judge(slot, reading, field, value);
      if (verdict === 'clash') return;
      if (verdict === 'repeat') values[field] = null;
    }
    if (!values.some(hasValue)) {
      notes.add(
        input,
        `line ${reading.line}`,
        'with the same minute and values as an earlier one',
        true,
      );
      return;
    }
    const isFarApart = this.spans
      .get(reading.series)
      ?.some((span, field) => span && hasValue(values[field]) && span[0] <= at && at <= span[1]);
    if (isFarApart) notes.add(input, `line ${reading.line}`, FAR_APART);
    // `concat` leaves no spare room, and most slots have one row.
    slot.rows = slot.rows.concat({ ...reading, values });
  }

  private judge(
    slot: Slot,
    reading: Reading,
    field: number,
    value: Value,
  ): 'repeat' | 'fold' | 'clash' {
    if (slot.clashes?.has(field)) {
      this.rejectForClash(slot, field, reading);
      return 'clash';
    }
    for (const earlier of slot.rows) {
      const first = earlier.values[field];
      if (!hasValue(first)) continue;
      const column = this.fields[field];
      const verdict = secondValueVerdict(
        column.fn,
        toRowValue(column, first),
        toRowValue(column, value),
        reading.ms - earlier.ms,
      );
      if (verdict === 'clash') this.clash(slot, field, reading, earlier);
      if (verdict !== 'fold') return verdict;
    }
    return 'fold';
  }

  /** Nothing says which of the values is right, so the slot keeps no row that has the field. */
  private clash(slot: Slot, field: number, reading: Reading, earlier: Reading): void {
    const { input, options, notes } = this.pass;
    const unit = this.slotMs === MS_PER_MINUTE ? 'minute' : 'second';
    const time = formatMinute((Math.floor(reading.ms / this.slotMs) * this.slotMs) / MS_PER_MINUTE);
    const remedies = [
      unit === 'minute' &&
        reading.ms !== earlier.ms &&
        'set JOURNAL=1s here and for the workers to add up the readings of a minute',
      'tell them apart with --tag or --device-column',
      options.repeatedHour &&
        options.repeatedHour !== 'in-order' &&
        'give --repeated-hour in-order',
    ];
    notes.reject(
      new BadRowError(
        input,
        reading.line,
        `${this.fieldNames[field]} is ${quote(reading.values[field])}, and line ${earlier.line} has ${quote(earlier.values[field])} for the same series and ${unit} (${time}), and only one can be stored; ${remedies.filter(Boolean).join(', ')}, or remove one`,
      ),
    );
    (slot.clashes ??= new Map()).set(field, reading.line);
    const hasField = ({ values }: Reading): boolean => hasValue(values[field]);
    for (const row of slot.rows.filter(hasField)) this.rejectForClash(slot, field, row);
    slot.rows = slot.rows.filter((row) => !hasField(row));
  }

  private rejectForClash({ clashes }: Slot, field: number, { line }: Reading): void {
    const problem = `${this.fieldNames[field]} is among the values that clash at line ${String(clashes?.get(field))}, so none of them is published`;
    this.pass.notes.reject(new BadRowError(this.pass.input, line, problem));
  }
}
