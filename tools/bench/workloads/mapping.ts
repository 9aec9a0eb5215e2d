import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../../test/support';
import { type Cost, Trial, UNLIMITED } from '../trial';
import type { Workload } from '../workload';
import { backfillCost, liveCost } from './full-speed';

/** It builds every reading anew, as one that renames keys does. */
export const JAVASCRIPT_MAPPING = `
  const readingOf = ({ timestamp, usage }) => ({ timestamp, usage });
  export default ({ data }) => ({
    deviceId: data.deviceId,
    readings: (data.readings ?? [data]).map(readingOf),
  });`;

/** The same messages, without and with a mapping in JavaScript. The CPU time is that of all threads. */
export const mapping: Workload = async ({ runs, figures }) => {
  const file = join(tempDir('mapping'), 'copy.mjs');
  writeFileSync(file, JAVASCRIPT_MAPPING);
  const kinds = [
    { label: 'Live', measure: liveCost, atMost: 1.5 },
    { label: 'Backfill', measure: backfillCost(), atMost: 2.5 },
  ];
  for (let run = 0; run < runs; run++) {
    for (const { label, measure, atMost } of kinds) {
      const costWith = (MESSAGE_MAPPING_FILE?: string): Promise<Cost & { peakMib: number }> =>
        Trial.of('Sluice', { env: { ...UNLIMITED, MESSAGE_MAPPING_FILE } }, async (trial) => ({
          ...(await measure(trial)),
          peakMib: trial.peakRssMib,
        }));
      const own = await costWith();
      const mapped = await costWith(file);
      figures.add(`${label}: worker CPU, mapped`, mapped.workerMicros, 'µs');
      const ratio = mapped.workerMicros / own.workerMicros;
      figures.add(`${label}: mapped against own form`, ratio, '×', { atMost });
      figures.add(`${label}: further peak RSS`, mapped.peakMib - own.peakMib, 'MiB');
    }
  }
};
