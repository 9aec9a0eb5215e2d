// Guesses which function stored rollups were made with. It serves only a database that has no record.
import {
  createLayout,
  formatField,
  isRegister,
  type Layout,
  lowerBound,
  numberAt,
  type RollupFunction,
  type RowValue,
  type Windows,
} from '#readings';
import { rollUp } from '../compute/functions';
import type { Reconciled } from './model';
import { hasValue, isEqual, rowAt, samplesOf } from '../compute/rows';

/** Fewer may be chance: a stale sum of one minute is also that window's `last`. */
const CONVINCING_WINDOWS = 3;
const CANDIDATES = ['sum', 'mean', 'min', 'max', 'last', 'register'] as const;

/** By field, the functions that explain its rollups where that of `USAGE_FIELDS` does not. */
export type OtherFunctions = Map<number, readonly RollupFunction[]>;

/** Tries every function on the windows of the finest stored tier that still have all their minutes. */
export function otherFunctionsOf(
  layout: Layout,
  windows: readonly Windows[],
  { stored: { tiers }, best: [rows], findings }: Reconciled,
): OtherFunctions {
  const found: OtherFunctions = new Map();
  const tier = tiers.findIndex((run, index) => index > 0 && run);
  const rollups = tiers[tier];
  const wrong = findings.flatMap((one) =>
    one.kind === 'wrong-values' && one.tier === tier ? one : [],
  );
  if (!rollups || wrong.length === 0) return found;
  const whole = rollups.minutes.flatMap((minute, row) => {
    const from = lowerBound(rows.minutes, minute);
    const to = lowerBound(rows.minutes, windows[tier].end(minute));
    const rollup = rowAt(rollups, row);
    return to > from && samplesOf(rollup) === to - from ? { minute, rows, from, to, rollup } : [];
  });
  type Window = (typeof whole)[number];

  // A text or a boolean can have no other function than `last`.
  for (const field of layout.fields.flatMap(({ type }, at) => (type ? [] : at))) {
    const valueAt = (row: number): number =>
      numberAt(rows.values, row * layout.fields.length + field);
    const fits = (fn: RollupFunction): ((window: Window) => boolean) => {
      const under = createLayout({ fields: layout.fields.map((one) => ({ ...one, fn })) });
      // The first release booked a register's step at its reading, and today's books it just before.
      const valuesOf = (window: Window): RowValue[] =>
        isRegister({ fn })
          ? [0, 1].map(
              (ahead) =>
                valueAt(window.to - 1 + ahead) - valueAt(Math.max(0, window.from - 1 + ahead)),
            )
          : [rollUp(under, 1, window)[field]];
      return (window) =>
        valuesOf(window).some((value) => isEqual(window.rollup[field], value, false));
    };
    const known = whole.filter(({ rollup }) => hasValue(rollup, field));
    const isWrong = new Set(
      wrong.flatMap(({ minute, stored = [], expected = [] }) =>
        isEqual(stored[field], expected[field], false) ? [] : minute,
      ),
    );
    const differing = known.filter(({ minute }) => isWrong.has(minute));
    const others = CANDIDATES.filter((fn) => fn !== layout.fields[field].fn);
    const explained = others.map((fn) => differing.filter(fits(fn)).length);
    const most = Math.max(...explained);
    const best = others.filter((_, index) => explained[index] === most);
    const varies = known.some(({ from, to }) => valueAt(from) !== valueAt(to - 1));
    const isUnopposed = varies && known.every(fits(best[0])) && most * 2 > known.length;
    if (isUnopposed || (most >= CONVINCING_WINDOWS && most * 2 > differing.length))
      found.set(field, best);
  }
  return found;
}

export function describeOtherFunctions({ fields }: Layout, found: OtherFunctions): string {
  const causes = [...found].map(
    ([field, fns]) => `${fields[field].name} by ${fns.join(' or ')}, not by ${fields[field].fn}`,
  );
  const fitting = fields.map((given, field) => {
    const fn = found.get(field)?.[0] ?? given.fn;
    const { name, int, required, further } = given;
    const other = { name, int, required, fn, further: further?.filter((one) => one !== fn) };
    return formatField(found.has(field) ? other : given);
  });
  return `Stored rollups that hold all their minutes were made with another function than USAGE_FIELDS gives: ${causes.join('; ')}. USAGE_FIELDS=${fitting.join(',')} would fit`;
}
