import { type Clock, type Log, type SharedTask, sleep, SluiceError, ThrottledLog } from '#common';
import type { DeadLetters, Delivery } from '#pipeline';
import { Admin, type Client, Publisher } from '#pubsub';
import type { Fault } from '#readings';
import { DeadLetterFiles, isUnwritable } from '../files/file-writer';
import { type DeadLetter, letterOf, toMessage } from '../model/letter';
import { SaveThrottle } from './save-throttle';
import { ANSWER_LIFE_MS, type TopicState, watchOf } from './topic-watch';

/** How long the topic is tried before a file is used. */
const PUBLISH_TIMEOUT_MS = 10_000;
const WATCH_INTERVAL_MS = 60_000;

interface DeadLetterOptions {
  readonly client: Client;
  readonly topic: string | undefined;
  readonly directory: string;
  readonly maxMb: number;
  readonly log: Log;
  readonly clock: Clock;
}

/** Saves dead letters: to the topic if there is one, and to files unless it is known to keep them. */
export class DeadLetterSender implements DeadLetters {
  private readonly topic?: { publisher: Publisher; watch: SharedTask<TopicState> };
  private readonly files: DeadLetterFiles;
  private readonly throttle: SaveThrottle;
  private readonly log: ThrottledLog;
  private readonly clock: Clock;

  constructor({ client, topic, directory, maxMb, log, clock }: DeadLetterOptions) {
    this.files = new DeadLetterFiles(directory, maxMb);
    this.throttle = new SaveThrottle(clock);
    this.log = new ThrottledLog(log, clock);
    this.clock = clock;
    if (topic === undefined) return;
    this.topic = {
      publisher: new Publisher(client, topic, { timeoutMs: PUBLISH_TIMEOUT_MS }),
      watch: watchOf(
        topic,
        async () => (await Admin.connect(client)).keepsDeadLetters(topic),
        clock,
      ),
    };
  }

  /**
   * Looks at the topic now and every minute until `stopping` aborts, so that the operator is warned
   * before a letter comes. Never rejects.
   */
  async watchTopic(stopping: AbortSignal): Promise<void> {
    let lastProblem: string | undefined;
    while (this.topic && !stopping.aborted) {
      const state = await this.topic.watch.recent(ANSWER_LIFE_MS);
      const problem = state.kept ? undefined : state.problem;
      if (problem !== undefined && problem !== lastProblem) {
        this.warn('watch', `The dead-letter topic does not count as safe. ${problem}`);
      }
      lastProblem = problem;
      await sleep(this.clock, WATCH_INTERVAL_MS, stopping).catch(() => undefined);
    }
  }

  send(message: Delivery, faults: readonly Fault[], partlyStored: boolean): Promise<void> {
    return this.throttle.run(message.data.length, () =>
      this.save(letterOf(message, faults, partlyStored)),
    );
  }

  private async save(letter: DeadLetter): Promise<void> {
    if (!this.topic) return this.files.write(letter);
    const { publisher, watch } = this.topic;
    const publish = async (): Promise<unknown> => publisher.publish(toMessage(letter));

    const before = await watch.recent(ANSWER_LIFE_MS);
    if (!before.kept) {
      // The file comes first, so that a letter which has to wait is not published at each attempt.
      const filed = await this.fileBecause(before, letter);
      await publish().catch((error: unknown) => {
        if (!filed) throw error;
      });
      return;
    }

    // A subscription may be deleted at any moment, so only one that is still there after the
    // publish proves that the letter was kept.
    const after = await publish().then(
      () => watch.next(),
      (error: unknown): TopicState => ({ kept: false, problem: (error as Error).message }),
    );
    if (!after.kept) await this.fileBecause(after, letter);
  }

  /**
   * Writes a letter to a file, since the topic may not keep it. If no file can be written and the account
   * may not ask about the topic, it gives false, and a confirmed publish has to be enough.
   */
  private async fileBecause(
    { problem, mayNotAsk }: TopicState & { kept: false },
    letter: DeadLetter,
  ): Promise<boolean> {
    try {
      await this.files.write(letter);
      this.warn('filed', `A dead letter went to a file, as the topic may not keep it. ${problem}`);
      return true;
    } catch (cause) {
      if (!mayNotAsk || !isUnwritable(cause)) {
        throw new SluiceError('store-failed', `${problem}. ${(cause as Error).message}`, { cause });
      }
      this.warn(
        'unproven',
        `No file can be written, so dead letters go to the topic alone, and are lost if it has no subscription. ${problem}`,
      );
      return false;
    }
  }

  private warn(kind: 'watch' | 'filed' | 'unproven', message: string): void {
    const facts = { topic: this.topic?.publisher.name, directory: this.files.directory };
    this.log.warn(kind, facts, message);
  }
}
