import { quote, UNSTORABLE } from '#readings';
import { BadRowError, type InputFile } from '../files/input-file';
import type { Pair } from '../files/options';

const LOOKALIKE =
  'an id or tag has a special space, an invisible character or a Unicode form other than NFC, and is stored as written; if its series is stored under text that only looks the same, change the file to match';

/**
 * Names a series by the JSON with which its messages begin: `"deviceId":"m","tags":{"site":"x"}`.
 * A tag with no value is left out, as InfluxDB has no such tag.
 */
export function seriesOf(file: InputFile, line: number, id: string, tags: readonly Pair[]): string {
  const kept = tags.filter(([, value]) => value !== '').sort(([a], [b]) => (a < b ? -1 : 1));
  function check(text: string, role: string): void {
    if (UNSTORABLE.test(text)) {
      throw new BadRowError(
        `${quote(text)} in ${role} holds a backslash or a control character, which cannot be stored; remove it`,
      );
    }
    if (text !== text.normalize() || /\p{Cf}|[^\S ]/u.test(text)) file.note(line, LOOKALIKE);
  }
  check(id, 'the device id');
  for (const [key, value] of kept) {
    check(key, "a tag's name");
    check(value, `the tag ${key}`);
  }
  const deviceId = file.options.device ?? id;
  const series = kept.length > 0 ? { deviceId, tags: Object.fromEntries(kept) } : { deviceId };
  return JSON.stringify(series).slice(1, -1);
}
