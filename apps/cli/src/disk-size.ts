const UNITS = ['KiB', 'MiB', 'GiB', 'TiB'];

/** A number of MiB, to three digits and in the unit that suits it. */
export function diskSize(mib: number): string {
  const kib = mib * 1024;
  const power = UNITS.findIndex((_, at) => kib < 2 * 1024 ** (at + 1) || at === UNITS.length - 1);
  const value = kib / 1024 ** power;
  return `${value.toLocaleString('en-US', { maximumSignificantDigits: value < 1 ? 2 : 3 })} ${UNITS[power]}`;
}
