import type { OutgoingMessage, Publisher } from '#pubsub';
import { type Decoded, decodeOne, type Decoder, type Layout, type Run } from '#readings';
import type { NodeWithReader } from '#usage';
import type { DeadLetterFiles } from '../files/file-writer';
import { type DeadLetter, toRetry, UNKNOWN_REASON } from '../model/letter';
import { type ReasonCount, ReasonCounts } from '../read/census';
import type { Sources } from '../read/sources';
import { compare, LatestPublishTimes, type WithheldValue } from './compare';
import { endOf, NOTHING_STORED, piecesOf, readStored } from './stored';

/** Pieces are compared and sent in groups, which bounds memory and the size of a request. */
const GROUP_PIECES = 100;
const GROUP_MINUTES = 20_000;

interface RetrierOptions {
  readonly layout: Layout;
  readonly decoder: Decoder;
  readonly overwrite: boolean;
  readonly jobAttribute: string;
  readonly shards: readonly NodeWithReader[];
  /** A dry run has none, and changes nothing. */
  readonly publisher: Publisher | undefined;
  /** Keeps each letter that is done with, but holds something that is neither stored nor sent. */
  readonly setAside: DeadLetterFiles;
  readonly onWithheld: (value: WithheldValue, messageId: string) => void;
}

export interface RetryReport {
  readonly dryRun: boolean;
  /** It is null in a dry run. */
  readonly topic: string | null;
  readonly letters: Readonly<Record<'settled' | 'setAside' | 'remaining', number>>;
  readonly values: Readonly<Record<'sent' | 'alreadyStored' | 'withheld', number>>;
  readonly remaining: readonly ReasonCount[];
}

interface Piece {
  readonly letter: DeadLetter;
  readonly run: Run;
  /** Its letter still cannot be decoded whole. */
  readonly hasFault: boolean;
}

/** Decodes dead letters again, and sends the readings that they hold. */
export class Retrier {
  private readonly letters = { settled: 0, setAside: 0 };
  private readonly values = { sent: 0, alreadyStored: 0, withheld: 0 };
  /** The letters that still cannot be decoded, by what is wrong now. */
  private readonly remaining = new ReasonCounts();
  /** The letters that hold something that is neither stored nor sent. */
  private readonly incomplete = new WeakSet<DeadLetter>();
  private readonly latest: LatestPublishTimes;

  constructor(private readonly options: RetrierOptions) {
    this.latest = new LatestPublishTimes(options.layout.fields.length);
  }

  /** Retries the selected letters, and removes those that are done with. */
  async run(sources: Sources): Promise<RetryReport> {
    const { publisher } = this.options;
    for (const source of sources.all) await source.read((letters) => this.survey(letters));
    const settle = sources.onceEach((letters) => this.settle(letters));
    for (const source of sources.all) {
      await (publisher ? source.removeSettled(settle) : source.read(settle));
    }
    return {
      dryRun: !publisher,
      topic: publisher?.name ?? null,
      letters: { ...this.letters, remaining: this.remaining.total },
      values: this.values,
      remaining: this.remaining.largestFirst,
    };
  }

  /** Every letter is seen here first, since a reading and its correction may both be dead letters. */
  private async survey(letters: readonly DeadLetter[]): Promise<void> {
    for (const letter of letters) {
      for (const run of (await this.decode(letter)).runs) this.latest.note(run);
    }
  }

  /** Gives the letters that may be removed, once all that they hold is safe elsewhere. */
  private async settle(letters: readonly DeadLetter[]): Promise<DeadLetter[]> {
    const settled: DeadLetter[] = [];
    const group: Piece[] = [];
    let minutes = 0;
    for (const letter of letters) {
      const { runs, faults, skipped, unsampled, tooOld } = await this.decode(letter);
      const hasFault = faults.length > 0;
      if (hasFault) this.remaining.add(letter, faults[0].reason, faults[0].detail);
      else settled.push(letter);
      if (skipped || unsampled + tooOld > 0) this.incomplete.add(letter);
      for (const run of runs.flatMap(piecesOf)) {
        group.push({ letter, run, hasFault });
        minutes += endOf(run) - run.minutes[0];
        if (group.length < GROUP_PIECES && minutes < GROUP_MINUTES) continue;
        await this.send(group.splice(0));
        minutes = 0;
      }
    }
    await this.send(group);

    const { publisher, setAside } = this.options;
    const aside = settled.filter((letter) => this.incomplete.has(letter));
    if (publisher) await Promise.all(aside.map((letter) => setAside.write(letter)));
    this.letters.settled += settled.length;
    this.letters.setAside += aside.length;
    return settled;
  }

  private async send(group: readonly Piece[]): Promise<void> {
    const { layout, overwrite, jobAttribute, shards, publisher, onWithheld } = this.options;
    const runs = group.map(({ run }) => run);
    const stored = await readStored(shards, runs);
    const messages: OutgoingMessage[] = [];
    for (const { letter, run, hasFault } of group) {
      const { reasons } = letter;
      // A message that a dead-letter policy forwarded may also have been stored and not rolled up.
      const rollUpAgain = reasons.includes('rollup-refused') || reasons.includes(UNKNOWN_REASON);
      const sharesSecond = reasons.includes('duplicate-minute') && !hasFault;
      const options = { layout, latest: this.latest, overwrite, rollUpAgain, sharesSecond };
      const found = compare(run, stored.get(run) ?? NOTHING_STORED, options);
      for (const { body, asNew } of found.messages) {
        messages.push(toRetry(letter, body, { overwrite: asNew, jobAttribute }));
      }
      this.values.sent += found.sent;
      this.values.alreadyStored += found.alreadyStored;
      this.values.withheld += found.withheld.length;
      for (const value of found.withheld) onWithheld(value, letter.messageId);
      if (found.withheld.length > 0) this.incomplete.add(letter);
    }
    if (publisher) await Promise.all(messages.map((message) => publisher.publish(message)));
  }

  private async decode(letter: DeadLetter): Promise<Decoded> {
    const decoded = await decodeOne(this.options.decoder, letter, Date.now());
    const runs = decoded.runs.map((run) => ({ ...run, publishedAtMs: letter.publishTimeMs }));
    return { ...decoded, runs };
  }
}
