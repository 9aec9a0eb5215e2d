import { type Clock, sleep } from '#common';
import type { Recorded } from '../files/message';
import type { ImportChoices, ImportOptions } from '../files/options';
import type { Source } from './source';
import { latestTimeIn } from './shift';

export interface Scheduled {
  readonly source: Source;
  readonly message: Recorded;
  /** When it is sent, from the start of the run. With no speed it is 0. */
  readonly dueMs: number;
}

type Messages = ReturnType<Source['messages']>;

/** A rate limit makes up for this much lateness. More would turn a stall into a burst. */
const CATCH_UP_MS = 50;

/** A Node timer longer than about 25 days fires at once. */
const LONGEST_SLEEP_MS = 3_600_000;

/** Gives all the files' messages, one file after another or, at a speed, merged by their times. */
export async function* schedule(
  sources: readonly Source[],
  options: ImportOptions,
): AsyncGenerator<Scheduled> {
  const { speed, shiftToNow } = options;
  if (speed === undefined) {
    for (const source of sources) {
      for await (const message of source.messages()) {
        if (shiftToNow) message.latestMs ??= latestTimeIn(message, options);
        yield { source, message, dueMs: 0 };
      }
    }
    return;
  }
  const waiting: { source: Source; rest: Messages; message: Recorded; ms?: number }[] = [];
  const advance = async (source: Source, rest: Messages): Promise<void> => {
    const next = await rest.next();
    if (next.done) return;
    const message = next.value;
    message.latestMs ??= latestTimeIn(message, options);
    const ms = message.publishTimeMs ?? message.latestMs;
    const earlier = waiting.findLastIndex((other) => (other.ms ?? 0) <= (ms ?? 0));
    waiting.splice(earlier + 1, 0, { source, rest, message, ms });
  };
  for (const source of sources) await advance(source, source.messages());

  let firstMs: number | undefined;
  let dueMs = 0;
  for (let head = waiting.shift(); head; head = waiting.shift()) {
    const { source, rest, message, ms } = head;
    if (ms !== undefined) {
      firstMs ??= ms;
      const ownMs = (ms - firstMs) / speed;
      if (ownMs < dueMs) source.file.note(message.where, 'out of order, so sent at once');
      dueMs = Math.max(dueMs, ownMs);
    }
    yield { source, message, dueMs };
    await advance(source, rest);
  }
}

/** Holds each message until it is due and the rate allows it. */
export class Pacer {
  private readonly startMs: number;
  private readonly gapMs: number;
  private allowedMs: number;

  constructor(
    private readonly clock: Clock,
    { rate = Infinity }: Pick<ImportChoices, 'rate'>,
  ) {
    this.startMs = this.allowedMs = clock.monotonicMs();
    this.gapMs = 1000 / rate;
  }

  /** Rejects with the signal's reason as soon as it aborts. */
  async wait(dueMs: number, signal?: AbortSignal): Promise<void> {
    const sendMs = Math.max(this.startMs + dueMs, this.allowedMs);
    for (let now = this.clock.monotonicMs(); now < sendMs; now = this.clock.monotonicMs()) {
      await sleep(this.clock, Math.min(sendMs - now, LONGEST_SLEEP_MS), signal);
    }
    this.allowedMs = Math.max(sendMs, this.clock.monotonicMs() - CATCH_UP_MS) + this.gapMs;
  }
}
