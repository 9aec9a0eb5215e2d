import type { PipelineSettings } from '#pipeline';
import { createLayout, type Field, ROLLUP_FUNCTIONS, Zone } from '#readings';
import { type Place, PLACES } from './calendar';
import type { Dice } from './dice';

/** Chances, per request unless said otherwise. */
export interface Faults {
  readonly slow: number;
  /** Minutes are stored at once, and the worker hears of it seconds later. */
  readonly lateReply: number;
  readonly failedWrite: number;
  readonly timedOutWrite: number;
  readonly failedQuery: number;
  readonly stall: number;
  readonly kill: number;
  readonly stop: number;
  /** Per delivery. */
  readonly lapse: number;
  readonly lostAck: number;
  /** Per dead letter or spill. */
  readonly failedPublish: number;
  readonly refusesRollup: boolean;
  readonly mostPointsPerRequest: number;
}

/** Everything about a run that is fixed before it starts. */
export interface Scenario {
  readonly place: Place;
  readonly startWallMs: number;
  readonly workers: number;
  readonly shards: number;
  /** Quick workers with whole caches contend for a few minutes of one series. */
  readonly duel: boolean;
  readonly settings: PipelineSettings;
  readonly burstSeconds: number;
  readonly latencyMs: number;
  readonly reorders: boolean;
  readonly honoursFlowControl: boolean;
  readonly backfillSubscription: boolean;
  readonly spillway: boolean;
  /** More messages at once than a worker may hold. */
  readonly flood: boolean;
  /** Some messages belong to jobs, and those may be cancelled. */
  readonly jobs: boolean;
  /** Writes are paused now and then, as for a delete. */
  readonly pauses: boolean;
  /** `CLOSED_BEFORE` moves forward between the waves of messages. */
  readonly closes: boolean;
  readonly faults: Faults;
}

const TIERS = [[5], [5], [2], [15], [5, 60], [2, 10], [30, 120], [5, 60, 1440], [3, 15, 60]];
const REGISTER_OPTIONS: Partial<Field>[] = [
  {},
  {},
  {},
  {},
  { max: { rise: 900, per: 'h' } },
  { wraps: 21_000 },
  { wraps: 21_000, max: { rise: 300, per: 'm' } },
  { mode: 'resets' },
  { mode: 'net', max: { rise: 100, per: 'm' } },
];
const ZONES = new Map(PLACES.map(({ zone }) => [zone, zone ? new Zone(zone) : undefined]));

export function scenarioOf(dice: Dice): Scenario {
  const scenario = anyScenario(dice);
  if (scenario.flood) return scenario;
  if (dice.chance(0.3)) return duelOf(dice, scenario);
  return dice.chance(0.06) ? shardedOf(dice, scenario) : scenario;
}

/** Races are rare when all is left to chance, and a dropped cache hides most of them. */
function duelOf(dice: Dice, { settings, faults, ...rest }: Scenario): Scenario {
  return {
    ...rest,
    duel: true,
    workers: dice.int(2, 3),
    latencyMs: 30,
    honoursFlowControl: false,
    settings: { ...settings, rate: 5000, readRate: 2500, cacheBytes: 1e6, capacityPoints: 1000 },
    faults: {
      ...faults,
      slow: dice.fraction() * 0.3,
      lateReply: dice.sometimes(0.6, 1),
      kill: dice.sometimes(0.5, 0.15),
      lapse: dice.sometimes(0.4, 0.8),
    },
  };
}

/** A write that times out takes its shard down, and what is held for it is then spilled. */
function shardedOf(dice: Dice, { settings, faults, ...rest }: Scenario): Scenario {
  return {
    ...rest,
    shards: 2,
    workers: dice.int(1, 3),
    backfillSubscription: true,
    spillway: dice.chance(0.8),
    settings: { ...settings, settleMs: 5000, rate: dice.pick([20, 20, 5000]) },
    faults: { ...faults, timedOutWrite: dice.fraction() * 0.2, stall: 0, lostAck: 0 },
  };
}

function anyScenario(dice: Dice): Scenario {
  const place = dice.pick(PLACES);
  const workers = dice.pick([1, 1, 2, 2, 2, 3, 3, 4]);
  const flood = dice.chance(0.001);
  const backfillSubscription = flood || dice.chance(0.4);
  const redelivers = !flood && dice.chance(workers === 1 ? 0.4 : 0.75) ? 1 : 0;
  const layout = createLayout({
    fields: Array.from({ length: dice.pick([1, 1, 2, 3]) }, (_, index): Field => {
      const fn = dice.chance(0.35) ? 'register' : dice.pick(ROLLUP_FUNCTIONS);
      const options = fn === 'register' ? dice.pick(REGISTER_OPTIONS) : {};
      return { name: `f${index}`, fn, int: dice.chance(0.2), ...options };
    }),
    intervals: dice.pick(TIERS).map((minutes) => ({ name: `${minutes}m`, minutes })),
    journal: dice.pick(['off', 'auto', 'auto', 'auto', '1m', '1s'] as const),
    zone: ZONES.get(place.zone),
    registerGapMinutes: dice.pick([3, 8, 70, 10_080, 576_000]),
  });
  return {
    place,
    startWallMs: (place.at + dice.pick([3, 8, 12, 65, 200])) * 60_000 + dice.int(0, 59_999),
    workers: flood ? 1 : workers,
    shards: 1,
    duel: false,
    settings: {
      layout,
      rate: flood ? 5000 : dice.pick([2.5, 20, 100, 5000, 5000]),
      batchPoints: flood ? 5000 : dice.pick([1, 1, 4, 20, 5000]),
      flushIntervalMs: dice.pick([5, 100, 1000]),
      readRate: dice.pick([5, 2500, 2500]),
      settleMs: dice.pick([1000, 5000, 30_000]),
      cacheBytes: dice.pick([0, 1200, 3000, 1e6, 1e6, 1e6]),
      capacityPoints: flood ? 1000 : dice.pick([1, 6, 20, 1000, 1000]),
      flowControl: {
        maxMessages: dice.pick([1, 3, 8, 100]),
        maxBytes: 1 << 20,
        maxLeaseSeconds: 3600,
      },
      liveWindowMs: dice.pick([180_000, 600_000, 600_000, 86_400_000]),
      livePointsPerMinute: dice.pick([5, 1000, 1000]),
    },
    burstSeconds: flood ? 1 : dice.pick([0.1, 0.1, 1]),
    latencyMs: dice.pick([2, 30, 300]),
    reorders: dice.chance(0.6),
    honoursFlowControl: !flood && dice.chance(0.6),
    backfillSubscription,
    spillway: backfillSubscription && redelivers > 0 && dice.chance(0.6),
    flood,
    jobs: !flood && dice.chance(0.25),
    pauses: dice.chance(0.2),
    closes: !flood && dice.chance(0.25),
    faults: {
      slow: dice.sometimes(0.7, 0.3),
      lateReply: dice.sometimes(0.4, 0.7),
      failedWrite: dice.sometimes(0.35, 0.25),
      timedOutWrite: dice.sometimes(0.3, 0.15),
      failedQuery: dice.sometimes(0.25, 0.2),
      stall: dice.sometimes(0.3, 0.08),
      kill: redelivers * dice.sometimes(0.5, 0.08),
      stop: redelivers * dice.sometimes(0.3, 0.05),
      lapse: redelivers * dice.sometimes(0.4, 0.3),
      lostAck: redelivers * dice.sometimes(0.3, 0.3),
      failedPublish: dice.sometimes(0.3, 0.5),
      refusesRollup: dice.chance(0.04),
      mostPointsPerRequest: !flood && dice.chance(0.15) ? dice.int(1, 6) : Infinity,
    },
  };
}
