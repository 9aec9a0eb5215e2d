import { counted, UsageError } from '#common';
import { decoderOptionsOf, LAYOUT_SETTINGS, layoutOf, MESSAGE_SETTINGS } from '#config';
import { decodedRowsOf, messageOfFile, pointsOf } from '#import';
import { lineEncoder } from '#influx';
import { openMapping } from '#mappings';
import { createDecoder, type Decoded, decodeOne, quote } from '#readings';
import { settingsFor } from '../command';
import { printJson } from '../output';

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

export async function decode(file: string, { attribute = [], json }: Flags): Promise<void> {
  const given = Object.fromEntries(attribute.map(attributeOf));
  const settings = settingsFor([...LAYOUT_SETTINGS, ...MESSAGE_SETTINGS]);
  const layout = layoutOf(settings);
  const mapper = await openMapping(settings.MESSAGE_MAPPING_FILE, layout.fields);
  const decoder = createDecoder(layout, { ...decoderOptionsOf(settings), mapper });
  const decoded = await decodeOne(decoder, messageOfFile(file, given), Date.now());
  const { gaps, unsampled, tooOld, unsetClock, skipped, faults } = decoded;
  if (json) {
    printJson({
      gaps,
      unsampled,
      tooOld,
      unsetClock,
      skipped,
      faults,
      points: pointsOf(decoded, layout),
    });
  } else {
    const { resolution, runs } = decodedRowsOf(decoded, layout);
    const slices = runs.map((run) => ({ run, from: 0, to: run.minutes.length }));
    const text = lineEncoder(resolution)(slices).bytes.toString();
    // The journal's nanoseconds hold a version, which a file does not have, so they are left off.
    process.stdout.write(resolution === layout.journal ? text.replace(/0{9}$/gm, '') : text);
    console.error(summaryOf(decoded));
  }
  if (faults.length > 0) process.exitCode = 1;
}
