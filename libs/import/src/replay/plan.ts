import { InputError } from '#common';
import { JOB_TOTAL_ATTRIBUTE } from '#pipeline';
import { MS_PER_MINUTE, parsePublishTime, PUBLISH_TIME_ATTRIBUTE } from '#readings';
import { errorAt } from '../files/input';
import { publishProblemOf, type Recorded } from '../files/message';
import { type Note, Notes } from '../files/notes';
import type { ImportOptions } from '../files/options';
import type { Source } from '../source/source';
import { Overlaps } from './overlaps';
import { schedule, type Scheduled } from './schedule';
import { shiftedBody } from './shift';

const UNDATED = `no publish time, so the journal takes these for newer than the messages that have one, and they replace any correction; to date them, give --attribute ${PUBLISH_TIME_ATTRIBUTE}=<ISO 8601 time>`;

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

/**
 * A recording keeps its publish time, so that it cannot undo a later correction, and a mapping can
 * date readings by it. Anything else gets the present from Pub/Sub. A shift stops at `latestMs`,
 * since a version from the future would beat every real one.
 */
function dated(message: Recorded, shiftMs = 0, latestMs = Infinity): Recorded {
  const firstMs =
    parsePublishTime(message.attributes[PUBLISH_TIME_ATTRIBUTE]) ?? message.publishTimeMs;
  if (firstMs === undefined) return message;
  const first = new Date(Math.min(firstMs + shiftMs, latestMs)).toISOString();
  return { ...message, attributes: { ...message.attributes, [PUBLISH_TIME_ATTRIBUTE]: first } };
}

/**
 * Reads everything once without publishing, so that bad input stops the run before it starts. With
 * `skipBadRows`, each bad row is reported to `onBadRow` instead.
 */
export async function planReplay(
  sources: readonly Source[],
  options: ImportOptions,
  onBadRow: (problem: string) => void,
): Promise<ReplayPlan> {
  const needsTimes = options.speed !== undefined || options.shiftToNow === true;
  const hasJournal = (options.journal ?? 'off') !== 'off';
  const notes = new Notes(options.skipBadRows ? onBadRow : undefined);
  const totals = { messages: 0, rows: 0, bytes: 0 };
  const overlaps = new Overlaps(sources, options);
  // Having no publish time is usual, and worth a note only beside messages that have one.
  const undated = new Notes();
  let hasDated = false;
  const empty = new Set(sources);
  let leadMs = -Infinity;
  const { defaultPublishTime, job, jobAttribute } = options;
  const defaults = defaultPublishTime && { [PUBLISH_TIME_ATTRIBUTE]: defaultPublishTime };
  const labelled = (message: Recorded): Recorded => ({
    ...message,
    attributes: {
      ...defaults,
      ...message.attributes,
      ...(job !== undefined && {
        [jobAttribute]: job,
        [JOB_TOTAL_ATTRIBUTE]: String(totals.messages),
      }),
    },
  });
  for await (const { source, message, dueMs } of schedule(sources, options, notes)) {
    const problem = publishProblemOf(labelled(dated(message)));
    if (problem) throw errorAt(source.input, message.place, problem);
    const published = message.attributes[PUBLISH_TIME_ATTRIBUTE] as string | undefined;
    if (published !== undefined && parsePublishTime(published) === undefined) {
      notes.add(
        source.input,
        message.place,
        `${PUBLISH_TIME_ATTRIBUTE} is not ISO 8601 with an offset, so it dates nothing, and a worker with a journal refuses it`,
      );
    }
    // Rows never have a publish time, and are meant to be the newest version.
    if (published !== undefined || message.publishTimeMs !== undefined) hasDated = true;
    else if (!message.rows) undated.add(source.input, message.place, UNDATED);
    empty.delete(source);
    totals.messages++;
    totals.rows += message.rows?.count ?? 0;
    overlaps.see(message);
    totals.bytes += message.data.length;
    const ms = message.latestMs ?? message.publishTimeMs;
    if (ms !== undefined) leadMs = Math.max(leadMs, ms - dueMs);
    else if (needsTimes) {
      notes.add(source.input, message.place, 'no readable timestamp, so neither timed nor shifted');
    }
  }
  await overlaps.check(notes);
  for (const { input } of empty) notes.add(input, 'the whole file', 'nothing to publish');
  if (needsTimes && totals.messages > 0 && leadMs === -Infinity) {
    throw new InputError(
      `${options.shiftToNow ? '--shift-to-now' : '--speed'} needs times, but no message has a readable timestamp or a publishTime; times with no offset need TIME_ZONE`,
    );
  }
  return {
    ...totals,
    notes: [...notes.all, ...(hasJournal && hasDated ? undated.all : [])],
    shiftMsAt: (startMs) =>
      options.shiftToNow && totals.messages > 0
        ? (Math.floor(startMs / MS_PER_MINUTE) - Math.floor(leadMs / MS_PER_MINUTE)) * MS_PER_MINUTE
        : 0,
    async *outgoing(shiftMs) {
      // The shift is chosen so that this is the end of the minute in which the run starts.
      const startMs = (Math.floor(leadMs / MS_PER_MINUTE) + 1) * MS_PER_MINUTE + shiftMs;
      for await (const { message, ...rest } of schedule(sources, options, new Notes())) {
        const data = shiftMs === 0 ? message.data : shiftedBody(message, shiftMs, options);
        const latestMs = options.shiftToNow ? startMs + rest.dueMs : Infinity;
        yield { ...rest, message: { ...labelled(dated(message, shiftMs, latestMs)), data } };
      }
    },
  };
}
