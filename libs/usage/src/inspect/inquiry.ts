import { InputError } from '#common';
import {
  type Aggregate,
  formatMinute,
  isRegister,
  type Layout,
  MINUTES_PER_DAY,
  MS_PER_MINUTE,
  Windows,
} from '#readings';
import type { Range } from '#storage';
import { type Division, divide } from '../question/parts';
import type { Question } from '../question/query';
import { Grid } from '../read/grid';
import { edgeFrom, edgesIn, overlaps, widened, windowAt, windowsOf } from '../read/range';
import type { StoredState, UnsettledJob } from '../read/source';

/** The days just outside the range show what is usual for a meter, and what crosses the range's ends. */
const DAYS_BEFORE = 2;
const DAYS_AFTER = 1;
/** A sum's missing reading is estimated from this many days before it. */
export const DAYS_ESTIMATED_FROM = 7;
/** A reading may still be on its way for this long after its interval has ended. */
const GRACE_MINUTES = 2;

export interface Circumstances {
  readonly layout: Layout;
  readonly state: StoredState;
  readonly jobs: readonly UnsettledJob[];
  readonly nowMs: number;
}

/** A question, with all that follows from it before any device is read. */
export class Inquiry {
  readonly layout: Layout;
  readonly state: StoredState;
  readonly jobs: readonly UnsettledJob[];
  readonly range: Range;
  readonly division: Division;
  /** The local days that are read: those of the range, and a few on each side. */
  readonly days: readonly Range[];
  /** The span of those days. */
  readonly daysRead: Range;
  /** The functions that measure use, and so have peaks and estimates: sums and registers. */
  readonly usages: readonly Aggregate[];
  readonly sums: readonly Aggregate[];
  readonly registers: readonly Aggregate[];
  readonly now: number;
  /** What was read before this minute should have been stored by now. */
  readonly settled: number;
  /** The window edges of each tier. */
  readonly windows: readonly Windows[];
  private readonly edges: readonly number[];
  private readonly plainGrid: Grid;

  /** Throws an `InputError` if no retained tier can give the range and its parts exactly. */
  constructor(
    readonly question: Question,
    { layout, state, jobs, nowMs }: Circumstances,
  ) {
    const { range, estimate, accounts, only } = question;
    this.layout = layout;
    this.state = state;
    this.jobs = jobs;
    this.range = range;
    this.now = Math.floor(nowMs / MS_PER_MINUTE);
    this.settled = this.now - GRACE_MINUTES;
    this.windows = windowsOf(layout);
    this.sums = layout.aggregates.filter(({ fn }) => fn === 'sum');
    this.registers = layout.aggregates.filter(isRegister);
    this.usages = layout.aggregates.filter((one) => one.fn === 'sum' || isRegister(one));
    this.division = divide(question, layout.zone);

    const days = new Windows(MINUTES_PER_DAY, layout.zone);
    let { from, to } = widened(range, days);
    const [before, after] = state.readsOnlyTheRange ? [0, 0] : [DAYS_BEFORE, DAYS_AFTER];
    for (let left = estimate ? DAYS_ESTIMATED_FROM : before; left > 0; left--)
      from = days.start(from - 1);
    for (let left = after; left > 0; left--) to = days.end(to);
    this.days = edgesIn(days, { from, to }).map((start) => windowAt(days, start));
    this.daysRead = { from, to };
    this.edges = [...this.days.map((day) => day.from), to, ...this.division.edges];
    this.plainGrid = this.gridWith([]);
    // An account's edge that cannot be resolved is refused before any row is given.
    if (accounts) this.gridFor(only ?? accounts.devicesIn(range));
  }

  /** The cells of some devices, which are also cut where one of them changes hands. */
  gridFor(deviceIds: readonly string[]): Grid {
    const { accounts, range } = this.question;
    const tenancies = deviceIds.flatMap((id) => accounts?.tenanciesOf(id, range).slice(1) ?? []);
    return tenancies.length > 0 ? this.gridWith(tenancies.map(({ from }) => from)) : this.plainGrid;
  }

  /** The finest tier that keeps a minute, or else the coarsest. */
  finestKept(minute: number): number {
    const tier = this.state.horizons.findIndex((horizon) => horizon <= minute);
    return tier >= 0 ? tier : this.windows.length - 1;
  }

  time(minute: number): string {
    return formatMinute(minute, this.layout.zone);
  }

  private gridWith(more: readonly number[]): Grid {
    const edges = [...new Set([...this.edges, ...more])].sort((a, b) => a - b);
    return new Grid(edges, this.windows, (cell) => this.tierFor(cell));
  }

  /** The coarsest tier that has both ends of a cell as edges, and still keeps it. */
  private tierFor(cell: Range): number | undefined {
    const asked = this.question.tier;
    const tier = this.windows.findLastIndex(
      (_, one) =>
        one === (asked ?? one) &&
        this.state.horizons[one] <= cell.from &&
        this.edgeInside(one, cell) === undefined,
    );
    if (tier >= 0) return tier;
    if (overlaps(cell, this.range)) throw new InputError(this.whyRefused(cell));
    return undefined;
  }

  private edgeInside(tier: number, { from, to }: Range): number | undefined {
    return [from, to].find((minute) => this.windows[tier].start(minute) !== minute);
  }

  private whyRefused(cell: Range): string {
    const { layout, windows, range } = this;
    const { horizons } = this.state;
    const { tier: asked, nameOf } = this.question;
    const tiers = asked === undefined ? [...windows.keys()] : [asked];
    const causes = tiers.map((tier) => {
      const { name, measurement } = layout.resolutions[tier];
      return cell.from < horizons[tier]
        ? `${measurement} is kept only from ${this.time(horizons[tier])}`
        : `${this.time(this.edgeInside(tier, cell) ?? cell.from)} is inside a ${name} window of ${measurement}`;
    });
    const nearest = tiers
      .map((tier) => ({
        from: Math.max(windows[tier].start(range.from), edgeFrom(windows[tier], horizons[tier])),
        to: edgeFrom(windows[tier], range.to),
      }))
      .filter(({ from, to }) => from < to && (from !== range.from || to !== range.to))
      .sort((a, b) => Math.abs(a.from - range.from) - Math.abs(b.from - range.from))
      .at(0);
    const cutsRollups = tiers.some((tier) => this.edgeInside(tier, cell) !== undefined);
    const isDivided = this.division.stepMinutes < MINUTES_PER_DAY || this.question.accounts;
    const ways = [
      nearest
        ? `Give ${nameOf('from')} ${this.time(nearest.from)} ${nameOf('to')} ${this.time(nearest.to)}`
        : 'Give a later range',
      cutsRollups && isDivided && 'divide the range only at the edges of rollups',
      asked !== undefined && `leave out ${nameOf('resolution')}`,
      cutsRollups && !layout.zone && 'set TIME_ZONE if the workers have it',
    ];
    return `This range cannot be totalled exactly: ${causes.join('; ')}. ${ways.filter(Boolean).join(', or ')}`;
  }
}
