import { type Clock, sleep } from '#common';
import { type Allowance, type Demand, LocalAllowance } from '#leaky-bucket';
import { type Action, GRANT_LIFE_MS, type Reply } from './script';

/** What a worker takes when it has never reached Redis, and so cannot know the fleet's size. */
const CAUTIOUS_SHARE = 0.1;

/**
 * `rejoining` draws on the budget but keeps to its share as well, since workers that have yet to
 * find Redis again are still spending theirs.
 */
export type Standing = 'joined' | 'rejoining' | 'away';

export interface BudgetRequest extends Demand {
  readonly action: Action;
  readonly rate: number;
  readonly burstSeconds: number;
  readonly most: number;
}

/** Runs the script on one database's budget. Gives undefined if that failed. */
export type AskBudget = (request: BudgetRequest) => Promise<Reply | undefined>;

export interface AllowanceState {
  readonly connected: boolean;
  /** Workers on this budget when Redis was last heard, or undefined if it never was. */
  readonly workers: number | undefined;
  /** The most of the leak rate that this worker may use now, up to 1. */
  readonly share: number;
}

export interface FleetAllowance extends Allowance {
  readonly state: AllowanceState;
}

const NO_DEMAND: Demand = { live: 0, backfill: 0 };

/** Draws on a budget in Redis. A local allowance holds it to its share whenever that is under 1. */
export class SharedAllowance implements FleetAllowance {
  private readonly local: LocalAllowance;
  private standing: Standing = 'away';
  private workers: number | undefined;
  private busyWorkers = 1;
  private slowdown = 1;
  /** Points that the local allowance has let through and Redis has yet to grant. */
  private permitted = 0;
  private turn: Promise<unknown> = Promise.resolve();
  private cancelRelease?: () => void;

  constructor(
    private readonly clock: Clock,
    private readonly askBudget: AskBudget,
    private rate: number,
    private readonly burstSeconds: number,
  ) {
    this.local = new LocalAllowance(clock, rate, burstSeconds);
    this.local.setShare(this.share);
  }

  get state(): AllowanceState {
    return { connected: this.standing !== 'away', workers: this.workers, share: this.share };
  }

  get largestGrant(): number {
    return this.local.largestGrant;
  }

  acquire(demand: Demand, signal?: AbortSignal): Promise<number> {
    const grant = this.turn.then(() => this.grant(demand, signal));
    this.turn = grant.catch(() => undefined);
    return grant;
  }

  setRate(rate: number): void {
    this.rate = rate;
    this.local.setRate(rate);
  }

  setShare(share: number): void {
    this.slowdown = share;
    this.local.setShare(this.share);
  }

  setStanding(standing: Standing): void {
    if (standing === 'away' && this.standing === 'joined') {
      // What was saved up here while Redis did the granting has been spent there.
      this.local.setRate(0);
      this.local.setRate(this.rate);
      this.permitted = 0;
    }
    this.standing = standing;
    this.local.setShare(this.share);
  }

  /** Tells whether Redis answered. */
  async announce(action: 'beat' | 'leave'): Promise<boolean> {
    if (action === 'leave') this.cancelRelease?.();
    return (await this.ask(action)) !== undefined;
  }

  private get share(): number {
    if (this.standing !== 'joined') {
      return this.slowdown * (this.workers === undefined ? CAUTIOUS_SHARE : 1 / this.workers);
    }
    // Half of the whole rate would not slow a worker that was getting a third of it.
    return this.slowdown < 1 ? this.slowdown / this.busyWorkers : 1;
  }

  private async grant(demand: Demand, signal?: AbortSignal): Promise<number> {
    const wanted = demand.live + demand.backfill;
    for (;;) {
      signal?.throwIfAborted();
      if (wanted === 0) return 0;
      if (this.standing === 'joined' && this.slowdown === 1) {
        this.permitted = this.largestGrant;
      } else if (this.permitted === 0) {
        this.permitted = await this.local.acquire(demand, signal);
      }
      const most = Math.min(wanted, this.permitted, this.largestGrant);
      const granted = this.standing === 'away' ? most : await this.take(demand, most, signal);
      this.permitted = Math.max(0, Math.min(this.permitted, most) - granted);
      if (granted > 0) return granted;
    }
  }

  /** Asks once. If the answer is to wait, waits and gives 0. */
  private async take(demand: Demand, most: number, signal?: AbortSignal): Promise<number> {
    this.cancelRelease?.();
    const askedAtMs = this.clock.monotonicMs();
    const reply = await this.ask('take', demand, most);
    if (!reply) return 0;
    const [granted, waitMs] = reply;
    try {
      if (granted === 0) await sleep(this.clock, waitMs, signal);
      return this.clock.monotonicMs() - askedAtMs < GRANT_LIFE_MS ? granted : 0;
    } finally {
      // The next request frees this one's grant and place in the queue. There may be none.
      this.cancelRelease = this.clock.after(1, () => void this.ask('take'));
    }
  }

  private async ask(action: Action, demand = NO_DEMAND, most = 0): Promise<Reply | undefined> {
    const { rate, burstSeconds } = this;
    const reply = await this.askBudget({ action, rate, burstSeconds, most, ...demand });
    if (reply) {
      const [, , workers, busyWorkers] = reply;
      // A Redis that has just come back has heard from only some of the fleet.
      if (this.standing === 'joined') this.workers = workers;
      else if (this.workers !== undefined) this.workers = Math.max(this.workers, workers);
      this.busyWorkers = Math.max(1, busyWorkers);
      this.local.setShare(this.share);
    }
    return reply;
  }
}
