import { formatDuration } from '#config';
import type { Node } from '#control';
import { diskGrowth } from '#maintenance';
import { MINUTES_PER_DAY, tiersOf } from '#readings';
import { diskSize } from '../disk-size';
import type { Report } from './report';

const size = (bytes: number): string => diskSize(bytes / 2 ** 20);

/** Says how fast a node's disk grows, and whether the rollups outlast the minutes. */
export async function checkDisk(
  { admin, store: { layout }, control }: Node,
  report: Report,
): Promise<void> {
  const { minutes, rollups } = await control.records.buckets();
  const known = await control.records.keepMinutes(minutes);
  const kept = known ?? Infinity;
  if (kept < Infinity && minutes === rollups && layout.resolutions.length > 1) {
    report.add(
      'warning',
      `${minutes} keeps points for ${formatDuration(Math.round(kept))}, and the rollups expire with the minutes. To keep them, set INFLUXDB_ROLLUP_BUCKET, and run \`sluice setup\` and \`sluice migrate\``,
    );
  }
  const { minutesBytesPerDay, rollupsBytesPerDay } = await diskGrowth(admin, tiersOf(layout));
  const total = minutesBytesPerDay + rollupsBytesPerDay;
  if (total === 0) return;
  const outlook =
    kept < Infinity
      ? `They level off at about ${size((minutesBytesPerDay * kept) / MINUTES_PER_DAY)}`
      : 'They are kept for ever, unless you run `sluice setup --keep-minutes`';
  report.add(
    'ok',
    `The disk grows by about ${size(total)} a day, of which the minutes and the journal take ${size(minutesBytesPerDay)}${known === undefined ? '' : `. ${outlook}`}`,
  );
}
