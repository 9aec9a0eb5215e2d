/** This matches two times with a word, a dash, a tilde or ISO 8601's slash between them. */
const SPAN = /^(.+?)(?:\s+(?:to|until|bis|tot|à|-)\s+|\s*[~～〜–—]\s*|\/(?=\d{4}-\d\d-))(.+)$/i;

/** Two clock times with a bare hyphen between them could also be a time and its offset. */
const HYPHENATED = /^(.*?(\d\d?):(\d\d)(?::\d\d)?)-((\d\d?):(\d\d)(?::\d\d)?)$/;

/** Gives what follows a time's minutes, or the whole of a date, with all digits and AM and PM alike. */
const shapeOf = (time: string): string =>
  time.replace(/^.*?\d:\d\d/, ':').replace(/\d+|[ap](?=\.?m)/gi, '0');

/** Both ends must be written alike. In `1:00 - 2:00 PM` the start alone would be misread. */
function startOfSpan(text: string): string {
  const [, start, end] = SPAN.exec(text) ?? [];
  return start && shapeOf(start) === shapeOf(end) ? start : text;
}

/** An offset stays the same from row to row, but the end of a span moves with its start. */
function areHyphenatedSpans(times: readonly string[]): boolean {
  const matches = times.map((text) => HYPHENATED.exec(text)).filter((match) => match !== null);
  const isShort = ([, , h1, m1, , h2, m2]: RegExpExecArray): boolean =>
    ((+h2 - +h1) * 60 + (+m2 - +m1) + 1440) % 1440 <= 120;
  return new Set(matches.map((match) => match[4])).size > 1 && matches.every(isShort);
}

/** If a file's first times are spans, this gives the function that takes a span's start. */
export function spanReaderFor(times: readonly string[]): ((text: string) => string) | undefined {
  if (areHyphenatedSpans(times)) {
    return (text) => HYPHENATED.exec(text)?.[1] ?? text;
  }
  return times.some((text) => /\d/.test(text) && startOfSpan(text) !== text)
    ? startOfSpan
    : undefined;
}
