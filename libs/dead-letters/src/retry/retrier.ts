import type { OutgoingMessage, Publisher } from '#pubsub';
import { type Decoded, decodeOne, type Decoder, type Layout, type Run } from '#readings';
import type { NodeWithReader } from '#usage';
import type { DeadLetterFiles } from '../files/file-writer';
import { type DeadLetter, toRetry, UNKNOWN_REASON } from '../model/letter';
import type { Settle } from '../model/source';
import { oncePerLetter } from '../read/copies';
import { type ReasonCount, ReasonCounts } from '../read/reason-counts';
import type { Sources } from '../read/sources';
import { compare, LatestPublishTimes, type Withheld } from './compare';
import { NOTHING_STORED, piecesOf, readStored } from './stored';

/** Letters are settled in groups of about this many points, which bounds memory and requests. */
const GROUP_POINTS = 50_000;
const PUBLISHES_AT_ONCE = 500;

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
  readonly onWithheld: (value: Withheld) => void;
}

export interface RetryReport {
  readonly dryRun: boolean;
  /** It is null in a dry run. */
  readonly topic: string | null;
  readonly letters: Readonly<Record<'settled' | 'setAside' | 'remaining', number>>;
  readonly values: Readonly<Record<'sent' | 'alreadyStored' | 'withheld', number>>;
  readonly remaining: readonly ReasonCount[];
}

interface DecodedLetter {
  readonly letter: DeadLetter;
  readonly decoded: Decoded;
  readonly pieces: readonly Run[];
}

/** Decodes dead letters again, and sends the readings that they hold. */
export class Retrier {
  private readonly letters = { settled: 0, setAside: 0 };
  private readonly values = { sent: 0, alreadyStored: 0, withheld: 0 };
  /** The letters that still cannot be decoded, by what is wrong now. */
  private readonly remaining = new ReasonCounts();
  private readonly latest: LatestPublishTimes;

  constructor(private readonly options: RetrierOptions) {
    this.latest = new LatestPublishTimes(options.layout.fields.length);
  }

  /** Retries the selected letters, and removes those that are done with. */
  async run(sources: Sources): Promise<RetryReport> {
    const { publisher } = this.options;
    const settleOnce = oncePerLetter((letters) => this.settle(letters));
    const settle: Settle = (letters) => settleOnce(sources.selected(letters));
    for (const source of sources.all) await source.read((letters) => this.survey(letters));
    for (const source of sources.all)
      await (publisher ? source.removeSettled(settle) : source.read(settle));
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
      const { runs } = await this.decode(letter);
      for (const run of runs) this.latest.note({ ...run, publishedAtMs: letter.publishTimeMs });
    }
  }

  /** Gives the letters that may be removed, once all that they hold is safe elsewhere. */
  private async settle(letters: readonly DeadLetter[]): Promise<DeadLetter[]> {
    const settled: DeadLetter[] = [];
    let group: DecodedLetter[] = [];
    let points = 0;
    for (const letter of letters) {
      const decoded = await this.decode(letter);
      group.push({ letter, decoded, pieces: decoded.runs.flatMap(piecesOf) });
      points += decoded.points;
      if (points < GROUP_POINTS && letter !== letters.at(-1)) continue;
      settled.push(...(await this.settleGroup(group)));
      group = [];
      points = 0;
    }
    return settled;
  }

  private async settleGroup(group: readonly DecodedLetter[]): Promise<DeadLetter[]> {
    const { layout, overwrite, jobAttribute, shards, publisher, setAside, onWithheld } =
      this.options;
    const stored = await readStored(
      shards,
      group.flatMap(({ pieces }) => pieces),
    );
    const messages: OutgoingMessage[] = [];
    const settled: DeadLetter[] = [];
    const aside: DeadLetter[] = [];
    for (const { letter, decoded, pieces } of group) {
      const { reasons } = letter;
      // A message that a dead-letter policy forwarded may also have been stored and not rolled up.
      const rollUpAgain = reasons.includes('rollup-refused') || reasons.includes(UNKNOWN_REASON);
      const sharesSecond = reasons.includes('duplicate-minute') && decoded.faults.length === 0;
      const options = { layout, latest: this.latest, overwrite, rollUpAgain, sharesSecond };
      let leftOut = decoded.skipped || decoded.unsampled + decoded.tooOld > 0;
      for (const piece of pieces) {
        const dated = { ...piece, publishedAtMs: letter.publishTimeMs };
        const found = compare(dated, stored.get(piece) ?? NOTHING_STORED, options);
        for (const { body, asNew } of found.messages) {
          messages.push(toRetry(letter, body, { overwrite: asNew, jobAttribute }));
        }
        this.values.sent += found.sent;
        this.values.alreadyStored += found.alreadyStored;
        this.values.withheld += found.withheld.length;
        for (const value of found.withheld) onWithheld({ messageId: letter.messageId, ...value });
        leftOut ||= found.withheld.length > 0;
      }
      const fault = decoded.faults.at(0);
      if (fault) this.remaining.add(letter, fault.reason, fault.detail);
      else {
        settled.push(letter);
        if (leftOut) aside.push(letter);
      }
    }
    if (publisher) {
      for (let at = 0; at < messages.length; at += PUBLISHES_AT_ONCE) {
        const batch = messages.slice(at, at + PUBLISHES_AT_ONCE);
        await Promise.all(batch.map((message) => publisher.publish(message)));
      }
      await Promise.all(aside.map((letter) => setAside.write(letter)));
    }
    this.letters.settled += settled.length;
    this.letters.setAside += aside.length;
    return settled;
  }

  private decode(letter: DeadLetter): Promise<Decoded> {
    return decodeOne(this.options.decoder, letter, Date.now());
  }
}
