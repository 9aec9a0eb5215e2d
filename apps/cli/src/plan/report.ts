import { grouped } from '#common';
import type { Estimate } from '#config';
import { MINUTES_PER_DAY } from '#readings';
import { diskSize as size } from '../disk-size';

const rough = (value: number): string =>
  value.toLocaleString('en-US', { maximumSignificantDigits: value < 1 ? 2 : 3 });

function duration(minutes: number): string {
  if (minutes < 120) return `${rough(minutes)} minutes`;
  if (minutes < 2 * MINUTES_PER_DAY) return `${rough(minutes / 60)} hours`;
  return `${rough(minutes / MINUTES_PER_DAY)} days`;
}

const cores = (load: { workerCores: number; influxCores: number }): string =>
  `${rough(load.workerCores)} cores in the worker, ${rough(load.influxCores)} in InfluxDB`;

export function report(estimate: Estimate, rate: number): string {
  const { livePointsPerSecond: live, recollection, warnings, suggestedSettings } = estimate;
  const { diskMibPerDay: disk, rollupsMibPerDay: rollups } = estimate;
  const rows = [
    [
      'Steady load',
      `${rough(live)} points a second, ${rough((live / rate) * 100)}% of the leak rate`,
    ],
    ['CPU', cores(estimate)],
    ['Worker memory', size(estimate.workerMemoryMib)],
    ['Disk', `${size(disk)} a day, or ${size(365 * disk)} a year`],
    [
      'Rollups alone',
      `${size(rollups)} a day, which is all that grows once minutes expire (sluice setup --keep-minutes)`,
    ],
    ['Series', grouped(estimate.series)],
  ];
  if (estimate.mappingMicros !== undefined) {
    rows.push(['Mapping', `${rough(estimate.mappingMicros)} µs a point here, counted in the CPU`]);
  }
  if (recollection) {
    const { points, drainMinutes, retentionMinutes } = recollection;
    const drain =
      drainMinutes === null ? 'never, without holding live data back' : duration(drainMinutes);
    rows.push(
      ['Re-collection', `${grouped(points)} points`],
      ['Time to drain', `${drain}; Pub/Sub keeps messages for ${duration(retentionMinutes)}`],
      ['CPU meanwhile', cores(recollection)],
    );
  }
  return [
    ...rows.map(([label, text]) => label.padEnd(15) + text),
    ...warnings.map((warning) => `\nWarning: ${warning}`),
    '\nSuggested settings:',
    ...Object.entries(suggestedSettings).map(([name, value]) => `${name}=${value}`),
    '\nThese are estimates from the benchmark, with one reading to a live message.',
  ].join('\n');
}
