import { counted, UsageError } from '#common';
import { LAYOUT_SETTINGS, MESSAGE_SETTINGS } from '#config';
import { messageOfFile } from '#import';
import { lineEncoder } from '#influx';
import {
  type Decoded,
  decodeOne,
  formatMinute,
  fromRowValue,
  type Journal,
  journalPointsOf,
  type Layout,
  minutesOfJournal,
  quote,
  type Resolution,
  type Run,
  tagsOf,
} from '#readings';
import { settingsFor } from '../command';
import { printJson } from '../output';
import { openDecoder } from './open-decoder';

export interface Flags {
  readonly attribute?: readonly string[];
  readonly json?: boolean;
}

export function attributeOf(pair: string): [string, string] {
  const at = pair.indexOf('=');
  if (at > 0) return [pair.slice(0, at), pair.slice(at + 1)];
  throw new UsageError(
    `--attribute must be KEY=VALUE, such as deviceId=meter-1 (got ${JSON.stringify(pair)})`,
  );
}

function summaryOf(decoded: Decoded): string {
  const { runs, points, gaps, unsampled, tooOld, unsetClock, skipped, faults } = decoded;
  if (skipped) {
    return 'Skipped, so the worker would ack it and store nothing: with line protocol, no line is of LINE_PROTOCOL_MEASUREMENT (case counts); with JSON, MESSAGE_MAPPING_FILE yields nothing for it.';
  }
  const counts = [`${counted(points, 'point')} in ${runs.length} series`];
  if (gaps > 0) counts.push(counted(gaps, 'gap'));
  if (unsampled > 0) counts.push(`${counted(unsampled, 'reading')} outside DEVICE_SAMPLE_PERCENT`);
  if (tooOld > 0) counts.push(`${counted(tooOld, 'reading')} past MAX_READING_AGE`);
  const lines = [`${counts.join(', ')}.`];
  if (unsetClock > 0) {
    lines.push(
      `${counted(unsetClock, 'reading')} dated before 2001: the clock of ${quote(decoded.unsetClockDevice)} is likely not set.`,
    );
  }
  if (faults.length > 0) lines.push('The message would be dead-lettered:');
  return [...lines, ...faults.map(({ reason, detail }) => `  ${reason}: ${detail}`)].join('\n');
}

/** The minutes that a run would give if its message were the only one. */
const minutesOf = (journal: Journal, run: Run): Run => ({
  series: run.series,
  ...minutesOfJournal(journal, journalPointsOf(journal, run)),
});

function pointsOf(run: Run, { measurement, columns }: Resolution, { zone }: Layout): object[] {
  const tags = tagsOf(run.series.key);
  return run.minutes.map((minute, row) => {
    const fields = columns.flatMap((column, at) => {
      const value = fromRowValue(column, run.values[row * columns.length + at]);
      return value === null ? [] : [[column.name, value] as const];
    });
    const time = formatMinute(minute, zone, run.seconds?.[row]);
    return { measurement, tags, time, fields: Object.fromEntries(fields) };
  });
}

export async function decode(file: string, { attribute = [], json }: Flags): Promise<void> {
  const given = Object.fromEntries(attribute.map(attributeOf));
  const { layout, decoder } = await openDecoder(
    settingsFor([...LAYOUT_SETTINGS, ...MESSAGE_SETTINGS]),
  );
  const decoded = await decodeOne(decoder, messageOfFile(file, given), Date.now());
  const { gaps, unsampled, tooOld, unsetClock, skipped, faults } = decoded;

  // JOURNAL=1s shows each second's reading, and every other mode shows the minutes.
  const { journal } = layout;
  const bySecond = journal?.mode === '1s';
  const resolution = bySecond ? journal : layout.resolutions[0];
  const runs = decoded.runs.map((run) => (journal && !bySecond ? minutesOf(journal, run) : run));

  if (json) {
    const points = runs.flatMap((run) => pointsOf(run, resolution, layout));
    printJson({ gaps, unsampled, tooOld, unsetClock, skipped, faults, points });
  } else {
    const slices = runs.map((run) => ({ run, from: 0, to: run.minutes.length }));
    const text = lineEncoder(resolution)(slices).bytes.toString();
    // The journal's nanoseconds hold a version, which a file does not have, so they are left off.
    process.stdout.write(bySecond ? text.replace(/0{9}$/gm, '') : text);
    console.error(summaryOf(decoded));
  }
  if (faults.length > 0) process.exitCode = 1;
}
