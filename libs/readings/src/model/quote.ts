const QUOTED_LENGTH = 60;
const LISTED_KEYS = 12;

/** What a terminal or a log would act on, hide or fail to encode. */
const UNPRINTABLE = /[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu;

/** Text that may hold a sender's, cut short and on one line. */
export function printable(text: string, maxLength: number): string {
  const shown = text
    .slice(0, maxLength)
    .replace(UNPRINTABLE, (char) => `\\u{${(char.codePointAt(0) ?? 0).toString(16)}}`);
  return text.length > maxLength || shown.length > maxLength
    ? `${shown.slice(0, maxLength).replace(/\p{Cs}$/u, '')}…`
    : shown;
}

/** A sender's value, for a fault's detail. Containers are named and never walked. */
export function quote(value: unknown): string {
  if (typeof value === 'string') {
    return printable(JSON.stringify(value.slice(0, QUOTED_LENGTH)), QUOTED_LENGTH);
  }
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (value === undefined) return 'missing';
  if (value === null) return 'null';
  return Array.isArray(value) ? 'an array' : 'an object';
}

export function quoteKeys(keys: readonly string[]): string {
  if (keys.length === 0) return 'none';
  const listed = printable(keys.slice(0, LISTED_KEYS).map(quote).join(', '), 300);
  return keys.length > LISTED_KEYS ? `${listed} and ${keys.length - LISTED_KEYS} more` : listed;
}
