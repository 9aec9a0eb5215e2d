import {
  createLayout,
  formatField,
  type Layout,
  ROLLUP_FUNCTIONS,
  type RollupFunction,
  type Windows,
} from '#readings';
import { readingsBefore, rollUp, type WindowRows } from '#rollup';
import { Contexts, stepsOf } from '../scan/registers';
import { pairWindows, type Row } from '../scan/rows';
import { findPrevious, type Piece, type StoredSeries } from '../scan/series';
import type { ShardReader } from '../scan/shard-reader';
import { isEqual } from '#rollup';

/** Fewer may be chance: a stale sum of one minute is also that window's `last`. */
const CONVINCING_WINDOWS = 3;

/** By field, the functions that explain its rollups where that of `USAGE_FIELDS` does not. */
export type OtherFunctions = Map<number, readonly RollupFunction[]>;

/** A window whose rollup counts just the minutes that are stored. */
type Complete = WindowRows & { readonly rollup: Row };

/** A text or a boolean can have no other function than `last`. */
const numericFields = ({ fields }: Layout): number[] =>
  fields.flatMap(({ type }, field) => (type ? [] : field));

/** The complete windows of the finest tier that has rollups. */
function completeWindows(
  layout: Layout,
  windows: readonly Windows[],
  stored: StoredSeries,
): Complete[] {
  const tier = stored.tiers.findIndex((run, index) => index > 0 && run);
  const [rows, rollups] = [stored.tiers[0], stored.tiers[tier]];
  if (!rows || !rollups) return [];
  const steps = stepsOf(layout, stored, rows);
  return [...pairWindows(windows[tier], rows, rollups)].flatMap(({ stored: rollup, from, to }) => {
    if (to === from || rollup?.at(-1) !== to - from) return [];
    const previous = readingsBefore(rows, from, [...layout.fields.keys()], stored.before, layout);
    return { rows, from, to, previous, steps, rollup };
  });
}

/** Tries every function on one series' minutes, to see which its rollups were made with. */
export function otherFunctionsOf(
  layout: Layout,
  windows: readonly Windows[],
  stored: StoredSeries,
): OtherFunctions {
  const { fields, registerGapMinutes } = layout;
  const all = completeWindows(layout, windows, stored);
  const found: OtherFunctions = new Map();
  for (const field of numericFields(layout)) {
    const given = fields[field].fn;
    const fits = (fn: RollupFunction): ((window: Complete) => boolean) => {
      const under = createLayout({ fields: fields.map((f) => ({ ...f, fn })), registerGapMinutes });
      const { int } = under.resolutions[1].columns[field];
      return (window) => {
        const steps = fn === given ? window.steps : undefined;
        return isEqual(window.rollup[field], rollUp(under, 1, { ...window, steps })[field], int);
      };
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

/** The other functions that any series of a piece shows. */
export async function findOtherFunctions(
  reader: ShardReader,
  piece: Piece,
): Promise<OtherFunctions> {
  const { layout, windows } = reader;
  const series = piece.series.filter((one) => completeWindows(layout, windows, one).length > 0);
  // Any field may turn out to be a register, whose first rise begins before the piece.
  await findPrevious(reader, { ...piece, series }, { fields: numericFields(layout) });
  // What a fall books depends on the minutes around it, which are read only if they matter.
  const doubted = series.filter((one) => otherFunctionsOf(layout, windows, one).size > 0);
  const deviceIds = [...new Set(doubted.map((one) => one.series.deviceId))];
  await new Contexts(reader, deviceIds).addTo({ ...piece, series: doubted });
  return new Map(doubted.flatMap((one) => [...otherFunctionsOf(layout, windows, one)]));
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
