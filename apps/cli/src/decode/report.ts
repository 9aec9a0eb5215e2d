import { counted } from '#common';
import { lineEncoder } from '#influx';
import { type Decoded, formatMinute, type Layout, tagsOf } from '#readings';

interface Point {
  readonly measurement: string;
  readonly tags: Record<string, string>;
  readonly time: string;
  readonly fields: Record<string, number>;
}

type Report = Omit<Decoded, 'runs' | 'points' | 'heldBytes'> & { readonly points: Point[] };

/** Exactly what the worker would write. */
export function linesOf({ runs }: Decoded, layout: Layout): string {
  const slices = runs.map((run) => ({ run, from: 0, to: run.minutes.length }));
  return lineEncoder(layout.resolutions[0])(slices).text;
}

export function reportOf(decoded: Decoded, layout: Layout): Report {
  const { runs, gaps, unsampled, tooOld, skipped, faults } = decoded;
  const { measurement, columns } = layout.resolutions[0];
  const points = runs.flatMap(({ series, minutes, values }) => {
    const tags = tagsOf(series.key);
    return minutes.map((minute, row) => {
      const fields = columns
        .map(({ name }, column) => [name, values[row * columns.length + column]] as const)
        .filter(([, value]) => !Number.isNaN(value));
      const time = formatMinute(minute, layout.zone);
      return { measurement, tags, time, fields: Object.fromEntries(fields) };
    });
  });
  return { gaps, unsampled, tooOld, skipped, faults, points };
}

export function summaryOf({
  runs,
  points,
  gaps,
  unsampled,
  tooOld,
  skipped,
  faults,
}: Decoded): string {
  if (skipped) {
    return 'Skipped, so the worker would ack it and store nothing: with line protocol, no line is of LINE_PROTOCOL_MEASUREMENT (case counts); with JSON, MESSAGE_MAPPING_FILE yields nothing for it.';
  }
  const counts = [`${counted(points, 'point')} in ${runs.length} series`];
  if (gaps > 0) counts.push(counted(gaps, 'gap'));
  if (unsampled > 0) counts.push(`${counted(unsampled, 'reading')} outside DEVICE_SAMPLE_PERCENT`);
  if (tooOld > 0) counts.push(`${counted(tooOld, 'reading')} past MAX_READING_AGE`);
  const lines = [`${counts.join(', ')}.`];
  if (faults.length > 0) lines.push('The message would be dead-lettered:');
  return [...lines, ...faults.map(({ reason, detail }) => `  ${reason}: ${detail}`)].join('\n');
}
