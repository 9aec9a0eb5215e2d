import { UsageError } from '#common';
import { MS_PER_MINUTE } from '#readings';
import { faultAt } from './input';
import { refusalOf } from './message';
import { type Note, Notes } from './notes';
import type { Options } from './options';
import { datedAttributes } from './outgoing';
import { recordedMsOf, schedule } from './schedule';
import type { Source } from './source';

/** What the first pass found. */
export interface Checked {
  readonly messages: number;
  readonly rows: number;
  readonly bytes: number;
  readonly notes: readonly Note[];
  /** The shift that brings times nearest to the present, with none ahead of it when it is sent. */
  shiftMsAt(startMs: number): number;
}

const CSV_FLAGS = [
  'deviceColumn',
  'time',
  'timeFormat',
  'field',
  'tag',
  'decimal',
  'repeatedHour',
] as const;

function refuseIdleFlags(sources: readonly Source[], options: Options): void {
  const idle = CSV_FLAGS.find((flag) => options[flag] !== undefined);
  if (idle === undefined || sources.some(({ format }) => format === 'csv')) return;
  const flag = idle.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  const [{ input, format }] = sources;
  throw new UsageError(
    `--${flag} is for CSV, but ${input.name} is read as ${format}; leave it out, or give --input-format csv`,
  );
}

/** Reads everything once without publishing, so that a fault stops the run before it starts. */
export async function check(sources: readonly Source[], options: Options): Promise<Checked> {
  refuseIdleFlags(sources, options);
  const needsTimes = options.speed !== undefined || options.shiftToNow === true;
  const notes = new Notes();
  const totals = { messages: 0, rows: 0, bytes: 0 };
  const empty = new Set(sources);
  let leadMs = -Infinity;
  for await (const { source, message, dueMs } of schedule(sources, options.speed, notes)) {
    const refusal = refusalOf({ ...message, attributes: datedAttributes(message) });
    if (refusal) throw faultAt(source.input, message.place, refusal);
    empty.delete(source);
    totals.messages++;
    totals.rows += message.rows ?? 0;
    totals.bytes += message.data.length;
    if (!needsTimes) continue;
    const ms = message.latestMs ?? recordedMsOf(message);
    if (ms === undefined) {
      notes.warn(
        source.input,
        message.place,
        'no readable timestamp, so neither timed nor shifted',
      );
    } else {
      leadMs = Math.max(leadMs, ms - dueMs);
    }
  }
  for (const { input } of empty) notes.warn(input, 'the whole file', 'nothing to publish');
  if (needsTimes && totals.messages > 0 && leadMs === -Infinity) {
    throw new Error(
      `${options.shiftToNow ? '--shift-to-now' : '--speed'} needs times, but no message has a readable timestamp or a publishTime; times with no offset need TIME_ZONE`,
    );
  }
  return {
    ...totals,
    notes: notes.all,
    shiftMsAt: (startMs) =>
      options.shiftToNow && totals.messages > 0
        ? (Math.floor(startMs / MS_PER_MINUTE) - Math.floor(leadMs / MS_PER_MINUTE)) * MS_PER_MINUTE
        : 0,
  };
}
