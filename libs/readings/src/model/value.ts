import type { Column } from './layout';
import { LIMITS } from './limits';
import type { RowValue } from './series';

/** A value as users send it and InfluxDB stores it. */
export type Value = number | string | boolean;

type Typed = Pick<Column, 'type'>;

const TYPE_NAMES = { text: 'string', bool: 'boolean', number: 'number' } as const;
const DECIMAL = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const TRUE = /^(?:true|t|on|1)$/i;
const FALSE = /^(?:false|f|off|0)$/i;
/** UTF-8 cannot hold half of a surrogate pair, so InfluxDB would give back another text. */
const LONE_SURROGATE = /\p{Cs}/u;

/** A stored value as it lies in a row. It is NaN unless it has the column's type. */
export function toRowValue({ type }: Typed, value: unknown): RowValue {
  if (typeof value !== TYPE_NAMES[type ?? 'number']) return NaN;
  return type === 'bool' ? Number(value) : (value as RowValue);
}

/** The inverse of `toRowValue`, with null for no value. */
export function fromRowValue({ type }: Typed, value: RowValue): Value | null {
  if (Number.isNaN(value)) return null;
  return type === 'bool' ? value === 1 : value;
}

/** What a sender gave, as it lies in a row. It is NaN if the column cannot hold it. */
export function parseValue(column: Column, given: unknown): RowValue {
  if (column.type === undefined) {
    const value = typeof given === 'number' ? given : decimalOf(given);
    // Adding 0 turns -0 into 0.
    return (column.int ? Number.isSafeInteger(value) : Number.isFinite(value)) ? value + 0 : NaN;
  }
  const isScalar = typeof given === 'string' || typeof given === 'boolean';
  if (!isScalar && !Number.isFinite(given)) return NaN;
  const text = String(given);
  if (column.type === 'bool') return TRUE.test(text) ? 1 : FALSE.test(text) ? 0 : NaN;
  if (text.length > LIMITS.textLength || LONE_SURROGATE.test(text)) return NaN;
  // A slice would keep the whole body in memory for as long as the text is held, so it is copied.
  return Buffer.from(text).toString();
}

/** What to send in place of a value that `parseValue` refuses. */
export function valueAdvice({ type }: Typed, given: unknown): string {
  if (type === 'bool')
    return 'USAGE_FIELDS marks it bool, so send true or false, or null for a gap';
  if (type === 'text') {
    return `USAGE_FIELDS marks it text, so send a string of at most ${LIMITS.textLength} characters in valid Unicode, or null for a gap`;
  }
  const value = typeof given === 'number' ? given : decimalOf(given);
  if (Number.isInteger(value)) return 'an int field is exact only below 2^53; use a larger unit';
  if (Number.isFinite(value)) return 'USAGE_FIELDS marks it int, so send a whole number';
  const advice = 'send a finite number or a decimal string such as "0.42", or null for a gap';
  if (typeof given === 'boolean') return `${advice}; or mark it last:bool in USAGE_FIELDS`;
  return typeof given === 'string' ? `${advice}; or mark it last:text in USAGE_FIELDS` : advice;
}

/** A text as line protocol writes it. A newline needs no escape between quotes. */
export const quoteText = (text: string): string => `"${text.replace(/["\\]/g, '\\$&')}"`;

export const hasText = (columns: readonly Typed[]): boolean =>
  columns.some(({ type }) => type === 'text');

/** The memory that rows with text take beyond 8 bytes a value. Their numbers are boxed too. */
export function textBytes(values: readonly RowValue[]): number {
  let bytes = 0;
  for (const value of values) bytes += typeof value === 'string' ? 24 + 2 * value.length : 16;
  return bytes;
}

/** Senders may spell a number as a decimal string, and line protocol has nothing else. */
export const isNumeric = (given: unknown): boolean =>
  typeof given === 'number' || !Number.isNaN(decimalOf(given));

const decimalOf = (value: unknown): number =>
  typeof value === 'string' && DECIMAL.test(value) ? Number(value) : NaN;
