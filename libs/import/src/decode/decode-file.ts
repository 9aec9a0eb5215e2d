import { readFileSync } from 'node:fs';
import {
  type Decoded,
  formatMinute,
  journalPointsOf,
  type Layout,
  minutesOfJournal,
  parsePublishTime,
  PUBLISH_TIME_ATTRIBUTE,
  type RawMessage,
  type Resolution,
  type Run,
  tagsOf,
} from '#readings';
import { type Attributes, type FileMessage, parseJson, wholeMessage } from '../files/message';

interface Point {
  readonly measurement: string;
  readonly tags: Record<string, string>;
  readonly time: string;
  readonly fields: Record<string, number>;
}

/**
 * A file as one message. A whole Pub/Sub message, alone or as the only one that gcloud pulled, is
 * unwrapped; anything else is the body, byte for byte. `-` is standard input.
 */
export function readOneMessage(path: string): FileMessage {
  const data = readFileSync(path === '-' ? 0 : path);
  const value = parseJson(new TextDecoder().decode(data));
  const only: unknown = Array.isArray(value) && value.length === 1 ? value[0] : value;
  return wholeMessage(only) ?? { data, attributes: {} };
}

/** A file as the message that a worker would get if it were published now, with the `given` attributes. */
export function messageOfFile(path: string, given: Attributes): RawMessage {
  const found = readOneMessage(path);
  const attributes = { ...found.attributes, ...given };
  const publishTimeMs =
    parsePublishTime(attributes[PUBLISH_TIME_ATTRIBUTE]) ?? found.publishTimeMs ?? Date.now();
  return { data: found.data, attributes, publishTimeMs };
}

/**
 * What a message would store if it were the only one. `JOURNAL=1s` shows each second's reading, and
 * every other mode the minutes.
 */
export function decodedRowsOf(
  { runs }: Decoded,
  { journal, resolutions }: Layout,
): { resolution: Resolution; runs: readonly Run[] } {
  if (journal?.mode === '1s') return { resolution: journal, runs };
  const minutesOf = (run: Run): Run =>
    journal
      ? { series: run.series, ...minutesOfJournal(journal, journalPointsOf(journal, run)) }
      : run;
  return { resolution: resolutions[0], runs: runs.map(minutesOf) };
}

export function pointsOf(decoded: Decoded, layout: Layout): Point[] {
  const { resolution, runs } = decodedRowsOf(decoded, layout);
  const { measurement, columns } = resolution;
  return runs.flatMap(({ series, minutes, seconds, values }) => {
    const tags = tagsOf(series.key);
    return minutes.map((minute, row) => {
      const fields = columns
        .map(({ name }, column) => [name, values[row * columns.length + column]] as const)
        .filter(([, value]) => !Number.isNaN(value));
      const time = formatMinute(minute, layout.zone, seconds?.[row]);
      return { measurement, tags, time, fields: Object.fromEntries(fields) };
    });
  });
}
