import type { Tier } from '#readings';
import { Dice } from './dice';
import { JobDesk } from './jobs';
import type { Complain } from './ledger';
import { MemoryBroker, type Message } from './memory-broker';
import { MemoryDatabase, type Point } from './memory-database';
import { Pauses } from './pauses';
import { type Scenario, scenarioOf } from './scenario';
import { type Letter, Traffic } from './traffic';
import { legMs } from './request-faults';
import { FakeClock } from '../support/fake-clock';

/**
 * The conditions of exact rollups that concern a worker's death. Each can be switched off, to show
 * that it is needed. The remaining one, that a timed-out write lands in the settle time, is built in.
 * - `shared-message`: it does not die in mid-batch on a message that another has, or has acked.
 * - `last-write`: its unanswered writes land before its messages are delivered again, or never.
 * - `next-reading`: it does not die rewriting the window of a register's next reading, if another
 *   worker makes a different reading the next.
 * - `cancelled-job`: it does not die on a message whose job is then cancelled.
 */
export const CONDITIONS = [
  'shared-message',
  'last-write',
  'next-reading',
  'cancelled-job',
] as const;
export type Condition = (typeof CONDITIONS)[number];

export interface RunOptions {
  readonly without?: readonly Condition[];
  /** Checks to leave out, to see what else a fault leads to. */
  readonly ignore?: readonly string[];
  readonly trace?: (line: string) => void;
}

export interface Violation {
  readonly check: string;
  readonly detail: string;
}

export interface Stored {
  readonly worker: string;
  readonly tier: Tier;
  readonly point: Point;
  /** It was in the batch that its worker died in, and in no window of that worker's messages. */
  orphaned: boolean;
}

/** A tick that a microtask asks for comes after all microtasks, and needs no turn of the event loop. */
const drainPromises = (): Promise<void> =>
  new Promise((resolve) => void Promise.resolve().then(() => process.nextTick(resolve)));

/** What the workers of one run share. */
export class World {
  readonly dice: Dice;
  readonly scenario: Scenario;
  readonly clock: FakeClock;
  readonly traffic: Traffic;
  readonly broker: MemoryBroker;
  readonly jobs = new JobDesk();
  readonly pauses: Pauses;
  readonly database = new MemoryDatabase();
  readonly nodes = [this.database, this.database.anotherShard()];
  /** Every point that took effect, in order. */
  readonly history: Stored[] = [];
  /** How often each kind of event happened, to show that the runs reach it. */
  readonly events: Record<string, number> = {};
  readonly refusedRollup: { tier: number; key: string; minute: number } | undefined;
  /** Deaths and stalls are rationed, so that every run can finish. */
  upsetsLeft = 5;
  /** The epoch minute of `CLOSED_BEFORE`, or 0 while it is unset. */
  closedBefore = 0;
  largestMessagePoints = 0;
  violation: Violation | undefined;
  /** Undefined unless tracing, so that `trace?.(…)` builds no text. */
  readonly trace: ((line: string) => void) | undefined;
  private readonly letters = new Map<Buffer, Letter>();

  constructor(
    seed: number,
    private readonly options: RunOptions,
  ) {
    const dice = (this.dice = new Dice(seed));
    const scenario = (this.scenario = scenarioOf(dice));
    const clock = (this.clock = new FakeClock(scenario.startWallMs, drainPromises));
    const { trace } = options;
    this.trace =
      trace && ((line) => trace(`${clock.monotonicMs().toFixed(1).padStart(11)} ${line}`));
    this.traffic = new Traffic(dice, scenario);
    this.pauses = new Pauses(clock);
    this.broker = new MemoryBroker(clock);
    this.broker.delayMs = () => (scenario.reorders ? legMs(dice, scenario) : 1);
    this.broker.lapseMs = () =>
      dice.fraction() * dice.pick([1000, scenario.shards > 1 ? 5000 : 60_000]);
    this.broker.losesAck = () => dice.chance(scenario.faults.lostAck);
    this.broker.choose = (count) => (scenario.reorders || count <= 4 ? dice.int(0, count - 1) : 0);
    this.refusedRollup = scenario.faults.refusesRollup
      ? {
          tier: dice.int(1, scenario.settings.layout.resolutions.length - 1),
          key: dice.pick(this.traffic.series).key,
          minute: dice.pick(this.traffic.minutes),
        }
      : undefined;
  }

  readonly complain: Complain = (check, detail) => {
    if (this.options.ignore?.includes(check)) return;
    this.trace?.(`VIOLATION ${check}: ${detail}`);
    this.violation ??= { check, detail };
  };

  assumes(condition: Condition): boolean {
    return !this.options.without?.includes(condition);
  }

  count(event: string): void {
    this.events[event] = (this.events[event] ?? 0) + 1;
  }

  publish(sent: Letter): void {
    // Readings in a closed period are not stored, and make their message a dead letter.
    const points = sent.points.filter(({ minute }) => minute >= this.closedBefore);
    const isOpen = points.length === sent.points.length;
    const letter = isOpen
      ? sent
      : { ...sent, points, malformed: true, data: Buffer.from(sent.data) };
    if (!this.letters.has(letter.data)) this.letters.set(letter.data, letter);
    this.largestMessagePoints = Math.max(this.largestMessagePoints, letter.points.length);
    const { id } = this.broker.publish(letter);
    this.trace?.(`publish #${id} on ${letter.source}: ${show(letter.points)}`);
  }

  letterOf({ data }: Message): Letter {
    return this.letters.get(data)!;
  }
}

export function show(points: readonly Point[]): string {
  return points
    .map(({ key, minute, second = 0, values }) => `${key}@${minute}:${second}=${values.join('/')}`)
    .join(' ');
}
