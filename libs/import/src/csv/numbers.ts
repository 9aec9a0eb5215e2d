import type { Field } from '#readings';
import type { DecimalMark, ImportChoices } from '../files/options';

const GAP = /^(|\?|[-–—]+|nan|null|none|#?n\/?a|unavailable|unknown)$/i;

export const ROUNDED_BY_SPREADSHEET = /^\d([.,]\d+)?E\+\d+$/i;

/** This matches a whole number with zeros after its mark, but not `1.000`, which may be a thousand. */
const WHOLE_WITH_ZEROS = /^(?:(-?\d+)[.,](?!000$)|(-?(?:0|\d{4,}))[.,])0+$/;

function grammar(decimal: string, group: string): RegExp {
  const grouped = `[1-9]\\d{0,2}(?:[${group} '’]\\d{3})+|[1-9]\\d?(?:[${group}]\\d\\d)+[${group}]\\d{3}`;
  return new RegExp(
    `^[+-]?(?:(?:\\d+|${grouped})(?:[${decimal}]\\d*)?|[${decimal}]\\d+)(?:e[+-]?\\d+)?$`,
    'i',
  );
}

const GRAMMARS: Record<DecimalMark, RegExp> = { '.': grammar('.', ','), ',': grammar(',', '.') };

export type GapTest = (cell: string, field?: Field) => boolean;

/**
 * Tells the cells that hold no reading. `--gap -9999` covers `-9999.0` too. In a text field, a word
 * such as `unknown` is a value.
 */
export function gapTest({ gap = [] }: ImportChoices): GapTest {
  const keyOf = (text: string): string =>
    plain(text.trim()).toLowerCase().replace(WHOLE_WITH_ZEROS, '$1$2');
  const given = new Set(gap.map(keyOf));
  return (cell, field) =>
    (field?.type === 'text' ? cell === '' : GAP.test(cell)) ||
    (given.size > 0 && given.has(keyOf(cell)));
}

/** Turns full-width characters into plain ones, and `(2)` or `2-` into `-2`. */
function plain(cell: string): string {
  if (/^-?[\d.,]*$/.test(cell)) return cell;
  // NFKC would make a digit of the 2 in "10²".
  return cell
    .replace(/[\uff01-\uff5e\p{Zs}]/gu, (character) => character.normalize('NFKC'))
    .replace('−', '-')
    .replace(/^\(([^+-]+)\)$|^([^+-]+)-$/, '-$1$2');
}

/**
 * Reads the commonest spelling, digits with one mark at most, and gives NaN for any other. A pattern
 * and `Number` would cost several times as much. Up to 15 digits, the division rounds as they would.
 */
function simpleNumberIn(cell: string, mark: DecimalMark): number {
  const start = cell.startsWith('-') ? 1 : 0;
  let digits = 0;
  let divisor = 0;
  for (let at = start; at < cell.length; at++) {
    const digit = cell.charCodeAt(at) - 48;
    if (digit >= 0 && digit <= 9) {
      digits = digits * 10 + digit;
      divisor *= 10;
    } else if (cell[at] === mark && divisor === 0 && at > start) divisor = 1;
    else return NaN;
  }
  if (cell.length === start || cell.length > 15) return NaN;
  return (start ? -digits : digits) / (divisor || 1);
}

/** Gives undefined unless the cell is a finite number when written with that mark. */
export function numberIn(cell: string, mark: DecimalMark): number | undefined {
  const simple = simpleNumberIn(cell, mark);
  if (!Number.isNaN(simple)) return simple;
  const text = plain(cell);
  if (!GRAMMARS[mark].test(text)) return undefined;
  const value = Number(
    mark === '.' ? text.replace(/[, '’]/g, '') : text.replace(/[. '’]/g, '').replace(',', '.'),
  );
  return Number.isFinite(value) ? value : undefined;
}

/** Gives the decimal mark that a cell proves, as `0,160` and `1,234.5` do, and `1,234` does not. */
export function markProvedBy(cell: string): DecimalMark | undefined {
  const withPoint = numberIn(cell, '.') !== undefined;
  const withComma = numberIn(cell, ',') !== undefined;
  return withPoint === withComma ? undefined : withPoint ? '.' : ',';
}

export const isNumber = (cell: string): boolean =>
  (numberIn(cell, '.') ?? numberIn(cell, ',')) !== undefined;
