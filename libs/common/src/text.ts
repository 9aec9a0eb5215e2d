/** Writes a count with thousands separators, the same in every locale. */
export const grouped = (count: number): string => count.toLocaleString('en-US');

/** Writes a count with its noun, such as `1 device` or `1,200 devices`. */
export const counted = (count: number, noun: string): string =>
  `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;

/** Writes a duration in the largest unit that it holds twice, such as `90 seconds` or `3.5 days`. */
export function inWords(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return counted(seconds, 'second');
  if (seconds < 2 * 3600) return counted(Math.round(seconds / 60), 'minute');
  if (seconds < 2 * 86_400) return counted(Math.round(seconds / 3600), 'hour');
  return counted(Number((seconds / 86_400).toFixed(1)), 'day');
}
