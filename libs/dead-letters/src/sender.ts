import { type Clock, type Log, ThrottledLog } from '#common';
import type { DeadLetters, Delivery } from '#pipeline';
import { type Client, Publisher } from '#pubsub';
import type { Fault } from '#readings';
import { DeadLetterFiles } from './file-writer';
import { letterOf, toMessage } from './letter';

export interface DeadLetterOptions {
  readonly client: Client;
  readonly topic: string | undefined;
  readonly directory: string;
  readonly maxMb: number;
  readonly log: Log;
  readonly clock: Clock;
  /** How long the topic is tried before a file is used. */
  readonly publishTimeoutMs?: number;
}

/** Sends to the topic, or to files if there is none or it refuses. */
export class DeadLetterSender implements DeadLetters {
  private readonly publisher: Publisher | undefined;
  private readonly files: DeadLetterFiles;
  private readonly log: ThrottledLog;

  constructor(options: DeadLetterOptions) {
    const { client, topic, publishTimeoutMs: timeoutMs = 10_000 } = options;
    this.publisher = topic === undefined ? undefined : new Publisher(client, topic, { timeoutMs });
    this.files = new DeadLetterFiles(options.directory, options.maxMb);
    this.log = new ThrottledLog(options.log, options.clock);
  }

  async send(message: Delivery, faults: readonly Fault[], partlyStored: boolean): Promise<void> {
    const letter = letterOf(message, faults, partlyStored);
    if (this.publisher) {
      try {
        await this.publisher.publish(toMessage(letter));
        return;
      } catch (error) {
        this.log.warn(
          'refused',
          { topic: this.publisher.name, directory: this.files.directory },
          `A dead letter goes to a file in place of the topic. ${(error as Error).message}`,
        );
      }
    }
    await this.files.write(letter);
  }
}
