import { Inject, Injectable } from '@nestjs/common';
import { SharedTask } from '#common';
import { type DeadLetterSource, FileSource, TopicSource } from '#dead-letters';
import { type Client, deadLetterSubscriptionOf } from '#pubsub';
import { LiveSettings } from '../config/live-settings';
import { PUBSUB_CLIENT } from '../config/tokens';

const FILES_EVERY_MS = 3000;
/** A look at the topic pulls a letter and gives it back, so it is made less often. */
const TOPIC_EVERY_MS = 60_000;

/** Gives the last answer of a source at once, and asks it again in the background when that is due. */
function pollOf(source: DeadLetterSource, everyMs: number): (sent: number) => boolean | undefined {
  let sentSoFar = 0;
  const looks = new SharedTask(async () => ({
    sentBefore: sentSoFar,
    waiting: await source.hasLetters().catch(() => undefined),
  }));
  return (sent) => {
    sentSoFar = sent;
    void looks.recent(everyMs);
    const { waiting, sentBefore = 0 } = looks.lastResult ?? {};
    // A look that found none says nothing of the letters that were sent after it began.
    return waiting === false && sent > sentBefore ? undefined : waiting;
  };
}

/** Follows whether dead letters wait, whichever worker sent them and whenever that was. */
@Injectable()
export class WaitingLetters {
  private readonly polls: ReturnType<typeof pollOf>[];

  constructor(
    @Inject(PUBSUB_CLIENT) client: Client,
    @Inject(LiveSettings) { current }: LiveSettings,
  ) {
    this.polls = [pollOf(new FileSource(current.DEAD_LETTER_DIR), FILES_EVERY_MS)];
    if (current.PUBSUB_DEAD_LETTER_TOPIC === undefined) return;
    const subscription = deadLetterSubscriptionOf(current.PUBSUB_DEAD_LETTER_TOPIC);
    this.polls.push(pollOf(new TopicSource(client, subscription), TOPIC_EVERY_MS));
  }

  /** Gives the latest answer at once, or undefined if there is none. `sent` counts this worker's. */
  look(sent: number): boolean | undefined {
    const answers = this.polls.map((poll) => poll(sent));
    if (answers.includes(true)) return true;
    return answers.includes(undefined) ? undefined : false;
  }
}
