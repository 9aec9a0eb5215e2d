import type { Clock } from '#common';
import { type JobTracker, QueueWatch } from '#jobs';
import { CONDITIONS, type Condition, type Finding } from './conditions';
import { downIn, isPaused, limitOf, type Signs, sumOverShards, type WorkerState } from './state';

/** What last happened longer ago than this is only a notice. The alerts clear after the same time. */
const RECENT_MS = 30 * 60_000;
/** A stall allows for the time of this many points, since at a very low rate a grant is slow to come. */
const GRACE_POINTS = 100;

export interface FoundCondition extends Finding, Pick<Condition, 'name' | 'title' | 'severity'> {
  /** It has not happened for a while, but what it did to the totals remains. */
  readonly past: boolean;
}

/** All that is known of the worker. The health checks, the metrics and the status page read this. */
export interface Diagnosis extends Signs {
  /** The gravest comes first. */
  readonly conditions: readonly FoundCondition[];
}

/** Gives this worker's part of a leak rate that Redis shares out. */
function rateShareOf({ fleet }: WorkerState): number {
  if (!fleet) return 1;
  return fleet.connected ? 1 / Math.max(1, fleet.workers ?? 1) : fleet.share;
}

/** Tells what is wrong with the worker. It needs the worker's state about once a second. */
export class Diagnoser {
  private readonly queueWatch: QueueWatch;
  /** The count that each condition last gave, and when it rose to that. */
  private readonly rises = new Map<string, { count: number; atMs: number }>();
  private lastMove = { atMs: 0, work: NaN };
  private lastStored: { atMs: number; stored: number; deadLetters: number; skipped: number };

  constructor(
    jobs: JobTracker,
    private readonly clock: Clock,
  ) {
    this.queueWatch = new QueueWatch(jobs, clock);
    this.lastStored = { atMs: clock.monotonicMs(), stored: 0, deadLetters: 0, skipped: 0 };
  }

  diagnose(state: WorkerState, deadLettersWait: boolean | undefined): Diagnosis {
    const halted = downIn(state).some(({ name }) => /^(influxdb|subscription)/.test(name));
    const signs: Signs = {
      ...state,
      ...this.queueWatch.look({
        stats: state,
        subscribers: state.subscribers,
        hasSpillway: state.dependencies.some(({ name }) => name === 'spillway'),
        rateShare: rateShareOf(state),
        halted,
        standsBy: state.role === 'standby',
      }),
      halted,
      stalledMs: this.stalledMs(state),
      sinceStored: this.sinceStored(state),
      deadLettersWait,
    };
    const found = CONDITIONS.flatMap((condition) => this.check(condition, signs) ?? []);
    return { ...signs, conditions: found.sort((a, b) => Number(a.past) - Number(b.past)) };
  }

  private check(condition: Condition, signs: Signs): FoundCondition | undefined {
    const { name, title, severity, find, clearsAfterMs = Infinity } = condition;
    const finding = find(signs);
    if (!finding) return undefined;
    const atMs = finding.count === undefined ? finding.atMs : this.roseAtMs(name, finding.count);
    const ageMs = atMs === undefined ? 0 : this.clock.wallMs() - atMs;
    if (ageMs >= clearsAfterMs) return undefined;
    const past = ageMs > RECENT_MS;
    return { ...finding, name, title, atMs, past, severity: past ? 'notice' : severity };
  }

  private roseAtMs(name: string, count: number): number {
    const last = this.rises.get(name);
    const rise = last && count <= last.count ? last : { count, atMs: this.clock.wallMs() };
    this.rises.set(name, rise);
    return rise.atMs;
  }

  private stalledMs(state: WorkerState): number {
    const { shards, lanes } = state;
    const nowMs = this.clock.monotonicMs();
    const work = sumOverShards(state, (s) => s.pointsSent + s.rollupsWritten + s.seriesRead);
    const held = lanes.live.heldPoints + (isPaused(state) ? 0 : lanes.backfill.heldPoints);
    const shouldMove = held > 0 && downIn(state).length === 0;
    if (work !== this.lastMove.work || !shouldMove) this.lastMove = { atMs: nowMs, work };
    const rates = shards.flatMap((s) => [limitOf(s, state), s.backfillRate || Infinity]);
    return Math.max(0, nowMs - this.lastMove.atMs - (GRACE_POINTS / Math.min(...rates)) * 1000);
  }

  private sinceStored({ outcomes }: WorkerState): Signs['sinceStored'] {
    const { stored, skipped, 'dead-lettered': deadLetters } = outcomes;
    const atMs = this.clock.monotonicMs();
    if (stored > this.lastStored.stored) this.lastStored = { atMs, stored, deadLetters, skipped };
    return {
      ms: atMs - this.lastStored.atMs,
      deadLetters: deadLetters - this.lastStored.deadLetters,
      skipped: skipped - this.lastStored.skipped,
    };
  }
}
