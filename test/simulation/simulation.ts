import { auditLastWins, auditRegisterEvents, auditRollups } from './audit';
import { watchClosedPeriod } from './closed-period';
import { JOB_IDS } from './jobs';
import type { Message } from './memory-broker';
import { auditJournalEvents, auditNewestWins } from './newest-wins';
import { Worker } from './worker';
import { type RunOptions, type Violation, World } from './world';

const PATIENCE_MS = 24 * 3_600_000;
const FLOOD_MESSAGES = 2300;

export interface Result {
  readonly violation: Violation | undefined;
  readonly events: Readonly<Record<string, number>>;
}

/** Sends a few waves of messages through the workers, and audits the database after each. */
export async function simulate(seed: number, options: RunOptions = {}): Promise<Result> {
  const world = new World(seed, options);
  const { dice, clock, scenario, traffic, broker } = world;
  const crew = new Crew(world);
  world.trace?.(
    JSON.stringify(scenario, (key, value: unknown) => (key === 'columns' ? undefined : value)),
  );
  const failed = (): boolean => world.violation !== undefined;
  let auditClosedPeriod: (() => void) | undefined;
  try {
    for (let wave = dice.int(1, 4); wave > 0; wave--) {
      const spreadMs = dice.pick([0, 100, 1500, 10_000]);
      if (scenario.flood && wave === 1) {
        for (let index = 0; index < FLOOD_MESSAGES; index++) world.publish(traffic.filler(index));
      } else {
        for (let left = dice.int(1, dice.pick([3, 6, 12])); left > 0; left--) {
          clock.after(dice.fraction() * spreadMs, () =>
            world.publish(traffic.next(clock.wallMs())),
          );
        }
      }
      if (scenario.jobs && dice.chance(0.5)) {
        clock.after(dice.fraction() * (spreadMs + 2000), () =>
          world.jobs.cancel(dice.pick(JOB_IDS)),
        );
      }
      if (scenario.pauses) {
        clock.after(dice.fraction() * (spreadMs + 2000), () => {
          world.count('pause');
          world.pauses.begin(dice.pick([500, 5000, 60_000]));
        });
      }
      const still = (): boolean => crew.still || failed();
      if (!(await clock.advanceUntil(still, PATIENCE_MS)) || broker.unacked > 0) {
        world.complain('finish', `${broker.unacked} messages are never acked`);
      }
      if (failed()) break;
      world.trace?.('audit');
      auditClosedPeriod?.();
      auditRollups(world);
      auditRegisterEvents(world);
      if (scenario.settings.layout.journal) {
        auditNewestWins(world);
        auditJournalEvents(world);
      } else if (
        crew.hired === 1 &&
        !scenario.jobs &&
        Object.values(crew.workers[0].pipeline.stats.pointsIn).includes(0) &&
        broker.messages.every((m) => m.deliveries === 1 && !m.spilled)
      ) {
        auditLastWins(world, crew.workers[0].ledger);
      }
      if (failed()) break;
      if (wave > 1 && scenario.closes) {
        world.count('closed period');
        world.closedBefore = Math.max(world.closedBefore, dice.pick(traffic.minutes));
        for (const worker of crew.workers) worker.reload();
        auditClosedPeriod = watchClosedPeriod(world);
      }
      if (wave > 1 && scenario.shards === 1)
        await clock.advance(dice.pick([0, 0, 0, 1000, 400_000, 4_000_000]));
    }
    if (!failed()) for (const worker of crew.workers) worker.checkMemory(true);
  } catch (error) {
    world.complain('crash', String((error as Error).stack));
  }
  return { violation: world.violation, events: world.events };
}

export function describeFailure(seed: number, { check, detail }: Violation, flags = ''): string {
  return `Seed ${seed} fails the check "${check}": ${detail}\n  npm run simulate -- --seed ${seed}${flags}`;
}

/** Keeps the number of workers up, and sees to the conditions when one dies. */
class Crew {
  workers: Worker[] = [];
  hired = 0;

  constructor(private readonly world: World) {
    for (let left = world.scenario.workers; left > 0; left--) this.hire();
  }

  /** Nothing more will happen, so whatever is unfinished is stuck. */
  get still(): boolean {
    return this.world.clock.pendingTimers === 0;
  }

  private hire(): void {
    const name = String.fromCharCode(65 + this.hired++);
    this.workers.push(new Worker(name, this.world, (worker) => this.bury(worker)));
  }

  /**
   * What a dead worker left half done is mended when its messages are processed again. Where a
   * condition says that this cannot be counted on, the message is published once more.
   */
  private bury(dead: Worker): void {
    const { world } = this;
    const { clock, dice } = world;
    this.workers = this.workers.filter((worker) => worker !== dead);
    clock.after(dice.fraction() * 3000, () => this.hire());
    const openMs = dead.lastEffectAtMs - clock.monotonicMs();
    const inHand = [...dead.held].flatMap(([message, { begun }]) => (begun ? [message] : []));
    for (const message of [...inHand, ...dead.evacuated]) {
      const shared = dead.evacuated.includes(message) || this.isShared(message, dead);
      const { deliveries } = message;
      clock.after(Math.max(0, openMs), () => {
        const early = openMs > 0 && message.deliveries > deliveries;
        const inJob = world.letterOf(message).attributes ? 'cancelled-job' : undefined;
        const condition = shared ? 'shared-message' : early ? 'last-write' : inJob;
        if (!condition || !world.assumes(condition)) return;
        world.count(condition);
        world.publish({ ...world.letterOf(message), attributes: undefined });
      });
    }
  }

  private isShared(message: Message, dead: Worker): boolean {
    const elsewhere = message.lease && message.lease.stream.consumer.clock !== dead.clock;
    const acked = message.acked || message.acksInFlight > 0;
    return acked || elsewhere === true || this.workers.some(({ held }) => held.has(message));
  }
}
