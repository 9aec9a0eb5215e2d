const FIRST_DELAY_MS = 200;
const LONGEST_DELAY_MS = 10_000;

/** The wait after `failures` failures in a row: doubling, jittered, and never over 10 s. */
export function backoffMs(failures: number, random: () => number = Math.random): number {
  const ceiling = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** (failures - 1));
  return ceiling * (0.5 + random() / 2);
}
