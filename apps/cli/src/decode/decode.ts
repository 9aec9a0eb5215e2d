import { UsageError } from '#common';
import { decoderOptionsOf, LAYOUT_SETTINGS, layoutOf, MESSAGE_SETTINGS } from '#config';
import { createDecoder } from '#readings';
import { settingsFor } from '../command';
import { readOneMessage } from '../replay/one-message';
import { linesOf, reportOf, summaryOf } from './report';

export interface Flags {
  readonly attribute?: readonly string[];
  readonly json?: boolean;
}

function attributeOf(pair: string): [string, string] {
  const at = pair.indexOf('=');
  if (at > 0) return [pair.slice(0, at), pair.slice(at + 1)];
  throw new UsageError(
    `--attribute must be KEY=VALUE, such as deviceId=meter-1 (got ${JSON.stringify(pair)})`,
  );
}

export async function decode(file: string, { attribute = [], json }: Flags): Promise<void> {
  const given = Object.fromEntries(attribute.map(attributeOf));
  const settings = settingsFor([...LAYOUT_SETTINGS, ...MESSAGE_SETTINGS]);
  const layout = layoutOf(settings);
  const decoder = createDecoder(layout, decoderOptionsOf(settings));

  const nowMs = Date.now();
  const { data, attributes, publishTimeMs = nowMs } = readOneMessage(file);
  const message = { data, attributes: { ...attributes, ...given }, publishTimeMs };
  const reshaped = (await decoder.reshape?.(message)) ?? message;
  const decoded = 'runs' in reshaped ? reshaped : decoder.decode(reshaped, nowMs);

  if (json) {
    console.log(JSON.stringify(reportOf(decoded, layout), null, 2));
  } else {
    process.stdout.write(linesOf(decoded, layout));
    console.error(summaryOf(decoded));
  }
  if (decoded.faults.length > 0) process.exitCode = 1;
}
