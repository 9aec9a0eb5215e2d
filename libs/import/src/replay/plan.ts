import { InputError } from '#common';
import {
  JOB_TOTAL_ATTRIBUTE,
  MS_PER_MINUTE,
  parsePublishTime,
  PUBLISH_TIME_ATTRIBUTE,
} from '#readings';
import type { InputFile, Note } from '../files/input-file';
import { type Attributes, publishProblemOf, type Recorded } from '../files/message';
import type { ImportOptions } from '../files/options';
import { Overlaps } from './overlaps';
import { schedule, type Scheduled } from './schedule';
import { shiftedBody } from './shift';
import { openSources } from './source';

const UNDATED = `no publish time, so the journal takes these for newer than the messages that have one, and they replace any correction; to date them, give --attribute ${PUBLISH_TIME_ATTRIBUTE}=<ISO 8601 time>`;
const MISDATED = `${PUBLISH_TIME_ATTRIBUTE} is not ISO 8601 with an offset, so it dates nothing, and a worker with a journal refuses it`;

/** A plan holds what the check of the files found, and can give their messages to publish. */
export interface ReplayPlan {
  readonly messages: number;
  readonly rows: number;
  readonly bytes: number;
  readonly notes: readonly Note[];
  /** Gives the shift that brings times nearest to the present, while none is sent early. */
  shiftMsAt(startMs: number): number;
  /** Gives the messages as they are to be published. */
  outgoing(shiftMs: number): AsyncIterable<Scheduled>;
}

/** Reads everything once without publishing, so that bad input stops the run before it starts. */
export async function planReplay(
  files: readonly InputFile[],
  options: ImportOptions,
): Promise<ReplayPlan> {
  const { device, job, shiftToNow = false, defaultPublishTime } = options;
  const sources = await openSources(files, options);
  const given: Partial<Attributes> = Object.fromEntries(options.attribute ?? []);
  const needsTimes = options.speed !== undefined || shiftToNow;
  const totals = { messages: 0, rows: 0, bytes: 0 };

  /**
   * A recording keeps its publish time, so that it cannot undo a later correction, and a mapping can
   * date readings by it. Anything else gets the present from Pub/Sub. A shift stops at `latestMs`,
   * since a version from the future would beat every real one.
   */
  function attributesOf(message: Recorded, shiftMs = 0, latestMs = Infinity): Attributes {
    const attributes: Record<string, string> = {};
    // The messages made from rows name their device in the body.
    if (device !== undefined && !message.rows) attributes.deviceId = device;
    Object.assign(attributes, message.attributes, given);
    const firstMs = parsePublishTime(attributes[PUBLISH_TIME_ATTRIBUTE]) ?? message.publishTimeMs;
    if (firstMs !== undefined) {
      attributes[PUBLISH_TIME_ATTRIBUTE] = new Date(Math.min(firstMs + shiftMs, latestMs)).toJSON();
    } else if (defaultPublishTime && !(PUBLISH_TIME_ATTRIBUTE in attributes)) {
      attributes[PUBLISH_TIME_ATTRIBUTE] = defaultPublishTime;
    }
    if (job !== undefined) {
      attributes[options.jobAttribute] = job;
      attributes[JOB_TOTAL_ATTRIBUTE] = String(totals.messages);
    }
    return attributes;
  }

  const overlaps = new Overlaps(options);
  const empty = new Set(files);
  let hasDated = false;
  /** The latest time that any message has, less the wait before it is sent. */
  let leadMs = -Infinity;
  for await (const { source, message, dueMs } of schedule(sources, options)) {
    const { file } = source;
    const { data, where, rows } = message;
    const problem = publishProblemOf({ data, attributes: attributesOf(message) });
    if (problem) throw file.error(where, problem);
    const published = { ...message.attributes, ...given }[PUBLISH_TIME_ATTRIBUTE];
    if (published !== undefined && parsePublishTime(published) === undefined) {
      file.note(where, MISDATED);
    }
    // Rows never have a publish time, and are meant to be the newest version.
    if (published !== undefined || message.publishTimeMs !== undefined) hasDated = true;
    else if (!rows) file.note(where, UNDATED);
    empty.delete(file);
    totals.messages++;
    totals.rows += rows?.count ?? 0;
    totals.bytes += data.length;
    overlaps.see(message);
    const ms = message.latestMs ?? message.publishTimeMs;
    if (ms !== undefined) leadMs = Math.max(leadMs, ms - dueMs);
    else if (needsTimes) file.note(where, 'no readable timestamp, so neither timed nor shifted');
  }
  await overlaps.check(sources.filter(({ hasRows }) => hasRows));
  for (const file of empty) file.note('the whole file', 'nothing to publish');
  if (needsTimes && totals.messages > 0 && leadMs === -Infinity) {
    throw new InputError(
      `${shiftToNow ? '--shift-to-now' : '--speed'} needs times, but no message has a readable timestamp or a publishTime; times with no offset need TIME_ZONE`,
    );
  }
  // Having no publish time is usual, and worth a note only beside messages that have one.
  const minds = hasDated && (options.journal ?? 'off') !== 'off';
  const notes = files.flatMap((file) => [...file.notes.values()]);
  const leadMinute = Math.floor(leadMs / MS_PER_MINUTE);
  return {
    ...totals,
    // They are copied, since a file that is read again is noted again.
    notes: structuredClone(notes.filter(({ what }) => minds || what !== UNDATED)),
    shiftMsAt: (startMs) =>
      shiftToNow && totals.messages > 0
        ? (Math.floor(startMs / MS_PER_MINUTE) - leadMinute) * MS_PER_MINUTE
        : 0,
    async *outgoing(shiftMs) {
      // The shift is chosen so that this is the end of the minute in which the run starts.
      const startMs = shiftToNow ? (leadMinute + 1) * MS_PER_MINUTE + shiftMs : Infinity;
      for await (const { source, message, dueMs } of schedule(sources, options)) {
        const data = shiftMs === 0 ? message.data : shiftedBody(message, shiftMs, options);
        const attributes = attributesOf(message, shiftMs, startMs + dueMs);
        yield { source, dueMs, message: { ...message, data, attributes } };
      }
    },
  };
}
