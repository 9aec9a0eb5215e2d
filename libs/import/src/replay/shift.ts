import { gzipSync } from 'node:zlib';
import { bytesOf, isMarkedGzip, isPlausible, parseTimestamp } from '#readings';
import { type FileMessage, isoOf, parseJson } from '../files/message';
import type { ImportOptions } from '../files/options';

type Calendar = Pick<ImportOptions, 'zone' | 'nowMs'>;

interface Stamp {
  /** Where the value is in the text. */
  readonly start: number;
  readonly end: number;
  readonly ms: number;
}

/** This matches a key, another string, a number or a bracket. */
const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[{}[\]]/g;

/** Latin-1 maps bytes to characters one to one, so whatever is not a time comes back unchanged. */
function bodyOf(message: FileMessage): string {
  try {
    return bytesOf(message).toString('latin1');
  } catch {
    return '';
  }
}

/**
 * Finds the `timestamp` of each reading in the text of a body in Sluice's form. A time that the
 * worker refuses is left out, so that it cannot skew the timing of the rest.
 */
function stampsIn(body: string, { zone, nowMs }: Calendar): Stamp[] {
  if (parseJson(body) === undefined) return [];
  const stamps: Stamp[] = [];
  const parents: string[] = [];
  let key = '';
  for (const match of body.matchAll(TOKEN)) {
    const [token, name, colon] = match;
    if (colon) {
      key = name;
      continue;
    }
    if (token === '{' || token === '[') parents.push(key);
    else if (token === '}' || token === ']') parents.pop();
    else if (key === '"timestamp"' && ['', '"readings"'].includes(parents.join(''))) {
      const ms = parseTimestamp(parseJson(token), zone);
      if (typeof ms === 'number' && isPlausible(ms, nowMs)) {
        stamps.push({ start: match.index, end: match.index + token.length, ms });
      }
    }
    key = '';
  }
  return stamps;
}

export function latestTimeIn(message: FileMessage, calendar: Calendar): number | undefined {
  const stamps = stampsIn(bodyOf(message), calendar);
  return stamps.length > 0 ? stamps.reduce((max, { ms }) => Math.max(max, ms), 0) : undefined;
}

/** Gives the body with its readings moved in time, and every other byte as it was. */
export function shiftedBody(message: FileMessage, shiftMs: number, calendar: Calendar): Buffer {
  const body = bodyOf(message);
  let shifted = '';
  let copied = 0;
  for (const { start, end, ms } of stampsIn(body, calendar)) {
    shifted += `${body.slice(copied, start)}"${isoOf(ms + shiftMs)}"`;
    copied = end;
  }
  if (copied === 0) return message.data;
  const data = Buffer.from(shifted + body.slice(copied), 'latin1');
  return isMarkedGzip(message) ? gzipSync(data) : data;
}
