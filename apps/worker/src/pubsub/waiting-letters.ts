import { Inject, Injectable } from '@nestjs/common';
import { systemClock as clock } from '#common';
import { lettersWaitInFiles, lettersWaitInTopic } from '#dead-letters';
import type { Client } from '#pubsub';
import { LiveSettings } from '../config/live-settings';
import { PUBSUB_CLIENT } from '../config/tokens';

const FILES_EVERY_MS = 3000;
/** A look at the topic pulls a letter and gives it back, so it is made less often. */
const TOPIC_EVERY_MS = 60_000;

/** Asks the files or the topic at intervals whether dead letters wait, and keeps the last answer. */
class LetterPoll {
  private waiting: boolean | undefined;
  private dueAtMs = 0;
  /** The number of letters that the worker had sent when the last look that has ended began. */
  private sentBefore = 0;

  constructor(
    private readonly ask: () => Promise<boolean>,
    private readonly everyMs: number,
  ) {}

  /** It is undefined if the last look failed, or found none and letters have been sent since. */
  look(sent: number): boolean | undefined {
    if (clock.monotonicMs() >= this.dueAtMs) void this.refresh(sent);
    return this.waiting === false && sent > this.sentBefore ? undefined : this.waiting;
  }

  private async refresh(sent: number): Promise<void> {
    this.dueAtMs = Infinity;
    this.waiting = await this.ask().catch(() => undefined);
    this.sentBefore = sent;
    this.dueAtMs = clock.monotonicMs() + this.everyMs;
  }
}

/** Follows whether dead letters wait, whichever worker sent them and whenever that was. */
@Injectable()
export class WaitingLetters {
  private readonly polls: LetterPoll[];

  constructor(
    @Inject(PUBSUB_CLIENT) client: Client,
    @Inject(LiveSettings) { current }: LiveSettings,
  ) {
    const { DEAD_LETTER_DIR: directory, PUBSUB_DEAD_LETTER_TOPIC: topic } = current;
    this.polls = [new LetterPoll(() => lettersWaitInFiles(directory), FILES_EVERY_MS)];
    if (topic === undefined) return;
    this.polls.push(new LetterPoll(() => lettersWaitInTopic(client, topic), TOPIC_EVERY_MS));
  }

  /** Gives the latest answer at once, or undefined if there is none. `sent` counts this worker's. */
  look(sent: number): boolean | undefined {
    const answers = this.polls.map((poll) => poll.look(sent));
    if (answers.includes(true)) return true;
    return answers.includes(undefined) ? undefined : false;
  }
}
