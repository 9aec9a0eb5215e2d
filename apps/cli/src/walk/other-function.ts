import {
  createLayout,
  type Layout,
  lowerBound,
  ROLLUP_FUNCTIONS,
  type RollupFunction,
  type Windows,
} from '#readings';
import { rollUp, type WindowRows } from '#rollup';
import type { RegisterReading } from '#storage';
import { isEqual } from './layout';
import type { Range } from './range';
import { findPrevious, type StoredSeries } from './series';
import type { Walker } from './walker';

/** Fewer may be chance: a stale sum of one minute is also that window's `last`. */
const CONVINCING_WINDOWS = 3;

/** By field, the functions that explain its rollups where that of `USAGE_FIELDS` does not. */
export type OtherFunctions = Map<number, readonly RollupFunction[]>;

/** A window whose rollup counts just the minutes that are stored. */
interface Complete extends WindowRows {
  readonly rollup: readonly number[];
}

/** Of the finest tier that has rollups. */
function completeWindows(
  layout: Layout,
  windows: readonly Windows[],
  { tiers, before }: StoredSeries,
): Complete[] {
  const tier = tiers.findIndex((run, index) => index > 0 && run);
  const [rows, rollups] = [tiers[0], tiers[tier]];
  if (!rows || !rollups) return [];
  const width = layout.resolutions[tier].columns.length;
  const last: (RegisterReading | undefined)[] = [...before];
  let row = 0;
  return rollups.minutes.flatMap((start, at) => {
    const from = lowerBound(rows.minutes, start);
    const to = lowerBound(rows.minutes, windows[tier].end(start));
    const rollup = rollups.values.slice(at * width, (at + 1) * width);
    if (windows[tier].start(start) !== start || to === from || rollup.at(-1) !== to - from)
      return [];
    for (; row < from; row++) {
      for (const field of layout.fields.keys()) {
        const value = rows.values[row * layout.fields.length + field];
        if (value) last[field] = { minute: rows.minutes[row], value };
      }
    }
    return { rows, from, to, previous: [...last], rollup };
  });
}

/** What one series' rollups tell. */
export function otherFunctionsOf(
  layout: Layout,
  windows: readonly Windows[],
  stored: StoredSeries,
): OtherFunctions {
  const { fields, registerGapMinutes } = layout;
  const all = completeWindows(layout, windows, stored);
  const found: OtherFunctions = new Map();
  for (const [field, { fn: given }] of fields.entries()) {
    const fits = (fn: RollupFunction): ((window: Complete) => boolean) => {
      const under = createLayout({ fields: fields.map((f) => ({ ...f, fn })), registerGapMinutes });
      const { int } = under.resolutions[1].columns[field];
      return (window) => isEqual(window.rollup[field], rollUp(under, 1, window)[field], int);
    };
    const varies = ({ rows: { values }, from, to }: Complete): boolean =>
      values[from * fields.length + field] !== values[(to - 1) * fields.length + field];
    const complete = all.filter(({ rollup }) => !Number.isNaN(rollup[field]));
    const fitsGiven = fits(given);
    const differing = complete.filter((window) => !fitsGiven(window));
    if (differing.length === 0) continue;
    const explained = ROLLUP_FUNCTIONS.map((fn) => differing.filter(fits(fn)).length);
    const most = Math.max(...explained);
    const best = ROLLUP_FUNCTIONS.filter((_, index) => explained[index] === most);
    const unopposed = complete.every(fits(best[0])) && complete.some(varies);
    const convincing =
      (most >= CONVINCING_WINDOWS && most * 2 > differing.length) ||
      (unopposed && most * 2 > complete.length);
    if (convincing) found.set(field, best);
  }
  return found;
}

/** What any of some series tell, which were read from `range.from` on. */
export async function findOtherFunctions(
  walker: Walker,
  windows: readonly Windows[],
  all: readonly StoredSeries[],
  { from }: Range,
): Promise<OtherFunctions> {
  const { layout } = walker.store;
  // Any field may turn out to be a register, whose first rise begins before the range.
  const reach = { from: from - layout.registerGapMinutes, to: from };
  const telling = all.filter((stored) => completeWindows(layout, windows, stored).length > 0);
  await findPrevious(walker, telling, reach, [...layout.fields.keys()]);
  return new Map(telling.flatMap((stored) => [...otherFunctionsOf(layout, windows, stored)]));
}

export function describeOtherFunctions({ fields }: Layout, found: OtherFunctions): string {
  const causes = [...found].map(
    ([field, fns]) => `${fields[field].name} by ${fns.join(' or ')}, not by ${fields[field].fn}`,
  );
  const fitting = fields.map(
    ({ name, fn, int }, field) => `${name}:${found.get(field)?.[0] ?? fn}${int ? ':int' : ''}`,
  );
  return `Stored rollups that hold all their minutes were made with another function than USAGE_FIELDS gives: ${causes.join('; ')}. USAGE_FIELDS=${fitting.join(',')} would fit`;
}
