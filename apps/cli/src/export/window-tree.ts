import type { StoredRun } from '#influx';
import { createLayout, formatMinute, type Layout, lowerBound, type Windows } from '#readings';
import { rollUp } from '#rollup';
import type { RegisterReading } from '#storage';
import { registersOf } from '../walk/layout';
import type { Range } from '../walk/range';
import type { StoredSeries } from '../walk/series';
import { samplesOf } from './source';

/** A series' total over some span. */
export interface Part {
  /** In the columns of a rollup. Undefined where nothing is stored. */
  readonly row?: readonly number[];
  /** Why the row cannot be billed from, and what to do. */
  readonly problem?: string;
  /** The problem is one that a rollup made in time does not have. */
  readonly lostPrevious?: boolean;
}

/** Totals a span window by window, each from the tier that holds the most of its minutes. */
export class WindowTree {
  /** Has the two tiers that `rollUp` needs to total minutes and to join totals, whatever is stored. */
  private readonly arithmetic: Layout;
  private readonly registers: number[];

  constructor(
    private readonly layout: Layout,
    private readonly windows: readonly Windows[],
    private readonly horizons: readonly number[],
  ) {
    const { fields, registerGapMinutes } = layout;
    const intervals = ['part', 'total'].map((name) => ({ name, minutes: Infinity }));
    this.arithmetic = createLayout({ fields, registerGapMinutes, intervals });
    this.registers = registersOf(layout);
  }

  total(piece: StoredSeries, span: Range, tier = this.windows.length - 1): Part {
    if (tier === 0) return this.ofMinutes(piece, span);
    const windows = this.windows[tier];
    const parts: Part[] = [];
    for (let from = windows.start(span.from); from < span.to; from = windows.end(from)) {
      parts.push(this.ofWindow(piece, tier, { from, to: windows.end(from) }, span));
    }
    return this.join(parts);
  }

  join(parts: readonly Part[]): Part {
    const rows = parts.flatMap(({ row }) => (row ? [row] : []));
    const all = { rows: { minutes: [], values: rows.flat() }, from: 0, to: rows.length };
    const troubled = parts.filter(({ problem }) => problem !== undefined);
    const worst = troubled.find(({ lostPrevious }) => !lostPrevious) ?? troubled.at(0);
    return {
      row: rows.length > 1 ? rollUp(this.arithmetic, 2, all) : rows.at(0),
      problem: worst?.problem,
      lostPrevious: worst?.lostPrevious,
    };
  }

  private ofWindow(piece: StoredSeries, tier: number, window: Range, span: Range): Part {
    const cut = { from: Math.max(window.from, span.from), to: Math.min(window.to, span.to) };
    const below = this.total(piece, cut, tier - 1);
    const run = piece.tiers[tier];
    const at = run ? lowerBound(run.minutes, window.from) : 0;
    if (!run || (run.minutes.at(at) ?? Infinity) >= window.to) return below;

    const { columns, measurement, name } = this.layout.resolutions[tier];
    const row = run.values.slice(at * columns.length, (at + 1) * columns.length);
    const isCut = cut.from > window.from || cut.to < window.to;
    const whole = isCut ? this.total(piece, window, tier - 1) : below;
    const expiring = window.from < this.horizons[tier - 1];
    // The minutes that are gone may be just those before the range.
    if (isCut && expiring && cut.from >= this.horizons[tier - 1]) return below;
    const refuse = (why: string): Part => ({
      ...below,
      lostPrevious: false,
      problem: `the rollup of ${this.time(run.minutes[at])} in ${measurement} ${why}`,
    });

    const onEdge = run.minutes[at] === window.from;
    if (!onEdge || !this.isCounted(row)) {
      if (whole.row && !expiring) return below;
      return refuse(
        onEdge
          ? `has no counts, as another program wrote it, and the minutes that could prove it whole are gone. Send them again, give a later --from, or take the rollups on trust with --resolution ${name} and no --totals`
          : "is not at a window's start, and its minutes are gone. Set TIME_ZONE to the zone that it was written in",
      );
    }
    const surplus = samplesOf(row) - samplesOf(whole.row);
    if (!isCut) return surplus > 0 || (surplus === 0 && below.lostPrevious) ? { row } : below;
    if (surplus <= 0) return below;
    return refuse(
      `holds minutes that are no longer stored, and the range ends inside it. Give --from and --to on the edges of ${name} windows`,
    );
  }

  private isCounted(row: readonly number[]): boolean {
    const { fields } = this.layout;
    const means = row.filter((_, index) => fields.at(index)?.fn === 'mean');
    const weighted = means.every((mean, nth) => Number.isNaN(mean) || row[fields.length + nth] > 0);
    return weighted && samplesOf(row) > 0;
  }

  private ofMinutes({ tiers: [run], before }: StoredSeries, span: Range): Part {
    if (!run) return {};
    const [from, to] = [lowerBound(run.minutes, span.from), lowerBound(run.minutes, span.to)];
    if (from === to) return {};
    const previous: (RegisterReading | undefined)[] = [];
    let lost: string | undefined;
    for (const field of this.registers) {
      previous[field] = this.reading(run, field, from - 1, -1) ?? before[field];
      const first = previous[field] ? undefined : this.reading(run, field, from, to);
      if (first && first.minute - this.layout.registerGapMinutes < this.horizons[0]) {
        lost = `the reading of ${this.layout.fields[field].name} before ${this.time(first.minute)} may have expired, so its rise is unknown. Give a later --from, or a range of whole rollup windows`;
      }
    }
    const row = rollUp(this.arithmetic, 1, { rows: run, from, to, previous });
    const crowded = run.crowded.find((minute) => minute >= span.from && minute < span.to);
    if (crowded === undefined) return { row, problem: lost, lostPrevious: lost !== undefined };
    const problem = `the minute ${this.time(crowded)} holds several points. \`sluice verify\` lists them; delete those between the minutes`;
    return { row, problem };
  }

  /** Going from one row towards another, the first reading of a register that is not 0. */
  private reading(
    run: StoredRun,
    field: number,
    from: number,
    to: number,
  ): RegisterReading | undefined {
    for (let row = from; row !== to; row += Math.sign(to - from)) {
      const value = run.values[row * this.layout.fields.length + field];
      if (value) return { minute: run.minutes[row], value };
    }
    return undefined;
  }

  private time(minute: number): string {
    return formatMinute(minute, this.layout.zone);
  }
}
