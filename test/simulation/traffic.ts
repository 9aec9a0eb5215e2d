import type { Source } from '#pipeline';
import type { Dice } from './dice';
import { JOB_ATTRIBUTE, JOB_IDS } from './jobs';
import type { Point } from './memory-database';
import type { Scenario } from './scenario';

/** The database refuses a minute that has this value. */
export const POISON = 6666;

/** A message, and what it means. */
export interface Letter {
  readonly data: Buffer;
  readonly attributes?: Readonly<Record<string, string>>;
  readonly source: Source;
  readonly points: readonly Point[];
  /** Some of it cannot be decoded. */
  readonly malformed: boolean;
  /** With a journal, a letter keeps its publish time, as a recording or a retried dead letter does. */
  readonly publishTimeMs?: number;
}

const SERIES = [
  { key: 'device_id=a', deviceId: 'a', tags: undefined },
  { key: 'device_id=b', deviceId: 'b', tags: undefined },
  { key: 'device_id=a,site=x', deviceId: 'a', tags: { site: 'x' } },
  { key: 'device_id=c', deviceId: 'c', tags: undefined },
];

/** The index of a device's shard, when there are two. */
export const shardOf = (deviceId: string): number => (deviceId === 'a' ? 0 : 1);

/** Makes messages that crowd a few series and minutes, so that they repeat and correct each other. */
export class Traffic {
  readonly series: typeof SERIES;
  readonly minutes: number[] = [];
  private readonly sent: Letter[] = [];
  private readonly longestRun: number;
  private readonly missing: number;
  private readonly poison: number;
  private readonly malformed: number;
  private readonly odd: number;

  constructor(
    private readonly dice: Dice,
    private readonly scenario: Scenario,
  ) {
    this.series = SERIES.slice(0, scenario.duel ? 1 : dice.pick([1, 1, 2, 3, 4]));
    this.longestRun = dice.pick(
      scenario.duel ? [1, 1, 3] : [1, 2, 6, 12].slice(scenario.shards > 1 ? 2 : 0),
    );
    this.missing = dice.sometimes(0.5, 0.5);
    this.poison = dice.sometimes(0.2, 0.15);
    this.malformed = dice.sometimes(0.15, 0.2);
    this.odd = dice.sometimes(0.7, 0.5);
    const now = Math.floor(scenario.startWallMs / 60_000);
    const stretches = [dice.pick([now, now, scenario.place.at + 4])];
    if (!scenario.duel && dice.chance(0.4))
      stretches.push(scenario.place.at + dice.pick([-1438, -58, -20, 3]));
    const length = dice.pick(scenario.duel ? [2, 3, 5] : [3, 6, 12, 20]);
    const stride = dice.pick(scenario.duel ? [1, 1, 5] : [1, 1, 1, 2, 4]);
    const minutes = stretches.flatMap((last) =>
      Array.from({ length }, (_, n) => last - n * stride),
    );
    this.minutes = [...new Set(minutes)].sort((a, b) => a - b);
  }

  next(nowMs: number): Letter {
    const { dice } = this;
    if (this.sent.length > 0 && dice.chance(0.1)) return dice.pick(this.sent);
    const { journal } = this.scenario.settings.layout;
    const bySecond = journal?.slotSeconds === 1;
    const points: Point[] = [];
    const body: unknown[] = [];
    const first = dice.int(0, this.series.length - 1);
    const count = dice.chance(0.02) ? 0 : dice.pick([1, 1, 1, 2]);
    for (const { key, deviceId, tags } of this.series.slice(first, first + count)) {
      const from = dice.int(0, this.minutes.length - 1);
      const readings = this.minutes
        .slice(from, from + dice.int(1, this.longestRun))
        .map((minute) => {
          const second = bySecond ? dice.pick([0, 0, 10, 30, 59]) : undefined;
          const reading: Record<string, number | null> = { timestamp: minute * 60 + (second ?? 0) };
          const values = this.scenario.settings.layout.fields.map(({ name, fn, int }, field) => {
            const value = dice.chance(this.missing)
              ? NaN
              : this.valueOf(minute, fn === 'register', int);
            if (!Number.isNaN(value)) reading[name] = value;
            else if (field === 0 || dice.chance(0.5)) reading[name] = null;
            return value;
          });
          if (!values.every(Number.isNaN)) points.push({ key, minute, second, values });
          return reading;
        });
      body.push({ deviceId, tags, readings: dice.chance(0.2) ? readings.reverse() : readings });
    }
    const malformed = dice.chance(this.malformed);
    if (malformed) body.push({ deviceId: 'a', timestamp: 'soon', f0: 1 });
    const source = this.scenario.backfillSubscription && dice.chance(0.3) ? 'backfill' : 'main';
    const publishTimeMs =
      journal && Math.floor(nowMs - dice.sometimes(0.6, dice.pick([100_000, 100_000, 900_000])));
    const job = this.scenario.jobs && dice.chance(0.5) ? dice.pick(JOB_IDS) : undefined;
    const letter = {
      attributes: job ? { [JOB_ATTRIBUTE]: job } : undefined,
      data: Buffer.from(JSON.stringify(body)),
      source,
      points,
      malformed,
      publishTimeMs,
    } as const;
    this.sent.push(letter);
    return letter;
  }

  /** One reading, of a series that no other message has. */
  filler(index: number): Letter {
    const [deviceId, minute] = [`filler-${index % 200}`, this.minutes[0] - Math.floor(index / 200)];
    const values = this.scenario.settings.layout.fields.map((_, field) => (field ? NaN : 7));
    return {
      data: Buffer.from(JSON.stringify({ deviceId, timestamp: minute * 60, f0: 7 })),
      source: 'backfill',
      points: [{ key: `device_id=${deviceId}`, minute, values }],
      malformed: false,
    };
  }

  private valueOf(minute: number, register: boolean, int: boolean): number {
    const { dice } = this;
    if (dice.chance(this.poison)) return POISON;
    // Quarters add up exactly, so a total that should be 0 is.
    const fraction = int ? 0 : dice.int(0, 3) / 4;
    if (!register) return dice.int(-20, 400) + fraction;
    const level = 20_000 + (minute - this.minutes[0]) * 10 + dice.int(0, 9) + fraction;
    // A stray zero, a small fall, a reset, a spike or a sentinel.
    const odd = [0, 0, level - 300, dice.int(1, 50), level * 10, 2 ** 32 - 1];
    return dice.chance(this.odd) ? dice.pick(odd) : level;
  }
}
