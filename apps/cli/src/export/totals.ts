import { type DeviceTotals, Groups, rounded, type Row, samplesOf, totalsOf } from '#usage';
import { counted, SluiceError } from '#common';
import { formatMinute, fromRowValue } from '#readings';
import { SeriesColumns } from './columns';
import { DeviceCount, type Listing } from './listings';
import type { Cell } from './table';

/** A cell gives this many warnings, which keeps that of a large group readable. */
const MOST_WARNINGS = 20;

interface TotalRow {
  readonly labels: readonly Cell[];
  readonly row: Row;
  readonly expectedSamples: number;
  readonly warnings: readonly string[];
}

function warningsCell(warnings: readonly string[]): string {
  const more = warnings.length - MOST_WARNINGS;
  const rest = more > 0 ? [`${more} more (leave out --group-by)`] : [];
  return [...warnings.slice(0, MOST_WARNINGS), ...rest].join('; ');
}

/** A group must say which devices it lacks, since they have no rows of their own to be missed. */
function addToGroups(groups: Groups, { layout, range }: Listing, device: DeviceTotals): void {
  const { totals, problem, lastSeen } = device;
  if (problem) {
    for (const { series } of totals) groups.warn(series, 'left out as it has no exact total');
  } else if (!lastSeen) {
    groups.add(totals);
  } else if (totals.length > 0 || range.from - lastSeen.minute <= range.to - range.from) {
    // A device that was silent in the period before this one too is taken to be retired.
    groups.warn(lastSeen.series, `silent since ${formatMinute(lastSeen.minute, layout.zone)}`);
  }
}

/** Prints one row for each series or group. A device with no exact total gets no row at all. */
export async function listTotals(listing: Listing): Promise<void> {
  const { layout, only, tagKeys, groupKeys, warningsForAll, warn } = listing;
  const fields = layout.aggregates.map(({ name }) => name);
  const after = ['samples', 'expected_samples', 'warnings'];
  const columns = new SeriesColumns(layout.deviceTag, tagKeys, { fields, after });
  const table = listing.openTable(groupKeys ? columns.headerWith(groupKeys) : columns.header);
  let warned = 0;
  const print = (rows: readonly TotalRow[]): Promise<void> => {
    warned += rows.filter(({ warnings }) => warnings.length + warningsForAll.length > 0).length;
    return table.write(
      rows.map(({ labels, row, expectedSamples, warnings }) => [
        ...labels,
        ...layout.aggregates.map((one) => fromRowValue(one, row.at(one.column) ?? NaN)),
        samplesOf(row),
        expectedSamples,
        warningsCell([...warningsForAll, ...warnings]),
      ]),
    );
  };

  const groups = groupKeys && new Groups(layout, groupKeys);
  const [absent, short, recounted, refused] = Array.from({ length: 4 }, () => new DeviceCount());
  let firstProblem: string | undefined;
  for await (const batch of totalsOf(listing, { findsLastSeen: groups !== undefined })) {
    for (const device of batch) {
      const { deviceId, totals, problem, disputed } = device;
      firstProblem ??= problem;
      const samples = totals.reduce((sum, { row }) => sum + samplesOf(row), 0);
      if (problem) refused.add(deviceId);
      else if (samples === 0) absent.add(deviceId);
      else if (totals.every(({ expectedSamples }) => samples < expectedSamples))
        short.add(deviceId);
      if (disputed && !problem) recounted.add(deviceId);
      if (groups) addToGroups(groups, listing, device);
    }
    if (groups) continue;
    const exact = batch.flatMap(({ totals, problem }) => (problem ? [] : totals));
    await print(
      exact.map((total) => ({
        ...total,
        labels: columns.cellsOf(total.series),
        row: rounded(layout, total.row),
      })),
    );
  }
  if (groups) await print(groups.totals());

  if (warned > 0) {
    const rows = `${counted(warned, 'row')} with warnings`;
    warn(`${rows}; read the last column before you bill`);
    listing.doubt(rows);
  }
  if (recounted.count > 0) {
    warn(
      `The tiers disagree for ${recounted.text}, so each window was taken from the tier that holds all of it. \`sluice verify\` lists the differences`,
    );
  }
  if (short.count > 0) {
    warn(`Fewer samples than expected for ${short.text}; --gaps lists what is missing`);
  }
  const nothing = 'Nothing is stored in this range';
  if (absent.count > 0) warn(`${nothing} for ${absent.text}${only ? '' : ', left out'}`);
  else if (!table.begun && refused.count === 0) warn(nothing);
  if (firstProblem === undefined) return table.end();
  const problem = `No exact total, and so no row, for ${refused.text}. For the first, ${firstProblem}`;
  throw new SluiceError('bad-input', problem);
}
