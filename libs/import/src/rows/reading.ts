import {
  isLikelyUnset,
  isPlausible,
  quote,
  shiftMsOf,
  slotSecondsOf,
  type TimestampMarks,
} from '#readings';
import type { Input } from '../files/input';
import { isoOf } from '../files/message';
import { BadRowError, type Notes } from '../files/notes';
import type { ImportOptions, Pair } from '../files/options';
import type { Cell } from './fields';

/** What one row of a file says, whatever the file's format. */
export interface Reading {
  readonly line: number;
  /** The device id and then each tag's key and value, joined by line breaks, which none holds. */
  readonly series: string;
  /** The time to store it at. */
  readonly ms: number;
  /** There is one for each field. */
  readonly values: Cell[];
  /** Whether its time lay in the hour that the clocks skip, and was moved into the next. */
  readonly isMoved?: boolean;
}

/** Each step that reads a file of rows needs the file, the options, and a place for its notes. */
export interface Pass {
  readonly input: Input;
  readonly options: ImportOptions;
  readonly notes: Notes;
}

const LOOKALIKE =
  'an id or tag has a special space, an invisible character or a Unicode form other than NFC, and is stored as written; if its series is stored under text that only looks the same, change the file to match';

export const marksOf = ({ timestampMarks, usualMarks }: ImportOptions): TimestampMarks =>
  timestampMarks ?? usualMarks ?? 'start';

/** A slot is the span for which a worker keeps one value: a second, or else a minute. */
export const slotMsOf = ({ journal }: ImportOptions): number => slotSecondsOf(journal) * 1000;

/** A tag with no value is left out, as InfluxDB has no such tag. */
export function seriesOf(
  { input, notes }: Pass,
  line: number,
  device: string,
  tags: readonly Pair[],
): string {
  let series = device;
  for (const [key, value] of tags) if (value !== '') series += `\n${key}\n${value}`;
  if (series !== series.normalize() || /\p{Cf}|[^\S \n]/u.test(series)) {
    notes.add(input, `line ${line}`, LOOKALIKE);
  }
  return series;
}

export function partsOf(series: string): { device: string; tags: Pair[] } {
  const [device, ...rest] = series.split('\n');
  const tags: Pair[] = [];
  for (let at = 0; at < rest.length; at += 2) tags.push([rest[at], rest[at + 1]]);
  return { device, tags };
}

/** Gives the time at which a row is stored, if its timestamp is `text` and means `stampedMs`. */
export function storedMsOf(
  { input, options, notes }: Pass,
  line: number,
  text: string,
  stampedMs: number,
): number {
  const ms = stampedMs - shiftMsOf(marksOf(options), options.journal);
  if (!isPlausible(ms, options.nowMs)) {
    throw new BadRowError(
      input,
      line,
      `${quote(text)} is ${isoOf(ms)}, and the worker refuses times before 2000 or over an hour ahead; check --time-format and TIME_ZONE`,
    );
  }
  if (isLikelyUnset(ms)) {
    notes.add(
      input,
      `line ${line}`,
      "times in the year 2000 are published, but suggest that a meter's clock was not set",
    );
  }
  return ms;
}
