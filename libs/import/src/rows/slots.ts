// The rows that fall in one slot of a series are judged by the worker's rule, so that no message
// is published which a worker would refuse.
import { groupedBy } from '#common';
import { type Field, fromRowValue, MS_PER_MINUTE, quote, secondValueVerdict } from '#readings';
import type { InputFile } from '../files/input-file';
import { isoOf } from '../files/message';
import { isValue, type Reading, slotMsOf } from './reading';

/** A row that holds a whole day may fill both the hour that the clocks skip and the next. */
const areOneRow = (a: Reading, b: Reading): boolean => a.line === b.line && a.isMoved !== b.isMoved;

const hasValues = ({ values }: Reading): boolean => values.some(isValue);

/** Takes the rows of one span in the file's order, and gives those to publish in order of time. */
export function judgedRows(file: InputFile, fields: readonly Field[], span: Reading[]): Reading[] {
  const slots = groupedBy(span, ({ ms }) => Math.floor(ms / slotMsOf(file.options)));
  const kept = [...slots.values()].flatMap((slot) => {
    const rows = fields.reduce((left, field, at) => judgeField(file, field, at, left), slot);
    const filled = rows.filter(hasValues);
    for (const row of rows) {
      if (hasValues(row) || filled.some((other) => areOneRow(row, other))) continue;
      file.skip(row.line, 'with the same minute and values as an earlier one');
    }
    return filled;
  });
  return kept.sort((a, b) => a.ms - b.ms);
}

/** Empties the cells that repeat an earlier one. It gives the rows that are not rejected. */
function judgeField(file: InputFile, field: Field, at: number, rows: Reading[]): Reading[] {
  const hasField = ({ values }: Reading): boolean => isValue(values[at]);
  const kept: Reading[] = [];
  for (const row of rows.filter(hasField)) {
    for (const earlier of kept) {
      const [first, second] = [earlier.values[at], row.values[at]];
      let verdict = secondValueVerdict(field.fn, first, second, row.ms - earlier.ms);
      if (field.fn === 'sum' && areOneRow(row, earlier)) {
        // The two are added, so that the day's total is kept.
        earlier.values[at] = Number(first) + Number(second);
        file.note(row.line, 'the hour after it has values too, so the two are added');
        verdict = 'repeat';
      } else if (field.fn === 'sum' && row.isMoved !== earlier.isMoved) {
        // Equal amounts under 02:00 and 03:00 are two readings, and not one that is repeated.
        verdict = 'clash';
      }
      if (verdict === 'fold') continue;
      if (verdict === 'repeat') {
        row.values[at] = NaN;
        break;
      }
      // Nothing says which of the values is right, so the slot keeps no row that has the field.
      file.reject(row.line, clashOf(file, field, at, row, earlier));
      const problem = `${field.name} is among the values that clash at line ${row.line}, so none of them is published`;
      for (const other of rows)
        if (other !== row && hasField(other)) file.reject(other.line, problem);
      return rows.filter((other) => !hasField(other));
    }
    if (hasField(row)) kept.push(row);
  }
  return rows;
}

function clashOf(
  file: InputFile,
  field: Field,
  at: number,
  row: Reading,
  earlier: Reading,
): string {
  const { repeatedHour = 'in-order' } = file.options;
  const slotMs = slotMsOf(file.options);
  const unit = slotMs === MS_PER_MINUTE ? 'minute' : 'second';
  const remedies = [
    earlier.isMoved !== row.isMoved && 'the clocks skip one of the two times, so check TIME_ZONE',
    unit === 'minute' &&
      row.ms !== earlier.ms &&
      'set JOURNAL=auto or JOURNAL=1s here and for the workers to add up the readings of a minute',
    'tell them apart with --tag or --device-column',
    repeatedHour !== 'in-order' && 'give --repeated-hour in-order',
  ];
  const [value, first] = [row, earlier].map(({ values }) => quote(fromRowValue(field, values[at])));
  return `${field.name} is ${value}, and line ${earlier.line} has ${first} for the same series and ${unit} (${isoOf(row.ms - (row.ms % slotMs))}), and only one can be stored; ${remedies.filter(Boolean).join(', ')}, or remove one`;
}

/** Rows of one slot that fill different fields become one reading. They must be in order of time. */
export function joinedRows(rows: readonly Reading[], slotMs: number): Reading[] {
  const joined: Reading[] = [];
  for (const row of rows) {
    const last = joined.at(-1);
    const fits =
      last &&
      Math.floor(last.ms / slotMs) === Math.floor(row.ms / slotMs) &&
      !row.values.some((value, at) => isValue(value) && isValue(last.values[at]));
    if (fits) {
      for (const [at, value] of row.values.entries()) if (isValue(value)) last.values[at] = value;
    } else joined.push(row);
  }
  return joined;
}
