/** Writes a count with thousands separators, the same in every locale. */
export const grouped = (count: number): string => count.toLocaleString('en-US');

/** Writes a count with its noun, such as `1 device` or `1,200 devices`. */
export const counted = (count: number, noun: string): string =>
  `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
