import type { OutgoingMessage } from '#pubsub';
import { type Decoded, decodeOne, type Decoder, type Layout, type Run } from '#readings';
import { type DeadLetter, toRetry, UNKNOWN_REASON } from '../model/letter';
import { ReasonCounts } from '../read/reason-counts';
import { compare, LatestPublishTimes, type Withheld } from './compare';
import { NOTHING_STORED, piecesOf, type Stored } from './stored';

/** Letters are settled in groups of about this many points, which bounds memory and requests. */
const GROUP_POINTS = 50_000;
const PUBLISHES_AT_ONCE = 500;

export interface RetrierOptions {
  readonly layout: Layout;
  readonly decoder: Decoder;
  readonly overwrite: boolean;
  readonly jobAttribute: string;
  readonly readStored: (pieces: readonly Run[]) => Promise<ReadonlyMap<Run, Stored>>;
  readonly publish: (message: OutgoingMessage) => Promise<unknown>;
  /** Keeps a letter that is done with, but holds something that is neither stored nor sent. */
  readonly setAside: (letter: DeadLetter) => Promise<void>;
  readonly onWithheld: (value: Withheld) => void;
}

interface DecodedLetter {
  readonly letter: DeadLetter;
  readonly decoded: Decoded;
  readonly pieces: readonly Run[];
}

/** Sends what dead letters hold and InfluxDB lacks. */
export class Retrier {
  readonly letters = { settled: 0, setAside: 0 };
  readonly values = { sent: 0, alreadyStored: 0, withheld: 0 };
  /** The letters that still cannot be decoded, by what is wrong now. */
  readonly remaining = new ReasonCounts();
  private readonly latest: LatestPublishTimes;

  constructor(private readonly options: RetrierOptions) {
    this.latest = new LatestPublishTimes(options.layout.fields.length);
  }

  /** Must see every letter first: a reading and its correction may both be dead letters. */
  async survey(letters: readonly DeadLetter[]): Promise<void> {
    for (const letter of letters) {
      const { runs } = await this.decode(letter);
      for (const run of runs) this.latest.note({ ...run, publishedAtMs: letter.publishTimeMs });
    }
  }

  /** Gives the letters that may be removed, once all that they hold is safe elsewhere. */
  async settle(letters: readonly DeadLetter[]): Promise<DeadLetter[]> {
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
    const { layout, overwrite, jobAttribute, readStored, publish, setAside, onWithheld } =
      this.options;
    const stored = await readStored(group.flatMap(({ pieces }) => pieces));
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
        const {
          messages: parts,
          sent,
          alreadyStored,
          withheld,
        } = compare(
          { ...piece, publishedAtMs: letter.publishTimeMs },
          stored.get(piece) ?? NOTHING_STORED,
          options,
        );
        for (const { body, asNew } of parts) {
          messages.push(toRetry(letter, body, { overwrite: asNew, jobAttribute }));
        }
        this.values.sent += sent;
        this.values.alreadyStored += alreadyStored;
        this.values.withheld += withheld.length;
        for (const value of withheld) onWithheld({ messageId: letter.messageId, ...value });
        leftOut ||= withheld.length > 0;
      }
      const fault = decoded.faults.at(0);
      if (fault) this.remaining.add(letter, fault.reason, fault.detail);
      else {
        settled.push(letter);
        if (leftOut) aside.push(letter);
      }
    }
    for (let at = 0; at < messages.length; at += PUBLISHES_AT_ONCE) {
      await Promise.all(messages.slice(at, at + PUBLISHES_AT_ONCE).map(publish));
    }
    await Promise.all(aside.map(setAside));
    this.letters.settled += settled.length;
    this.letters.setAside += aside.length;
    return settled;
  }

  private decode(letter: DeadLetter): Promise<Decoded> {
    return decodeOne(this.options.decoder, letter, Date.now());
  }
}
