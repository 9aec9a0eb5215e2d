import { grouped } from '#common';
import { fromRowValue, type Layout, numberAt, type Value } from '#readings';
import { type Row, samplesOf } from '#rollup';
import type { UsageRow, Warning } from '../model/answer';
import type { Inquiry } from '../inspect/inquiry';
import { readingsDue } from '../inspect/intervals';
import { isCircumstance } from '../inspect/warnings';
import type { Part } from '../question/parts';
import type { Question } from '../question/query';
import { addUp, sumOf } from '../read/rows';
import { Demand } from './peaks';
import { rounded, withoutNoise } from './precision';
import type { Share } from './shares';

export type Labels = Pick<UsageRow, 'device' | 'tags' | 'account'>;

/** A row gives this many warnings, which keeps that of a large group readable. */
const MOST_WARNINGS = 20;

/** The names of a row's values, in the order of the CSV's columns. */
export function valueNamesOf({ aggregates }: Layout, { peak, estimate }: Question): string[] {
  const usages = aggregates.filter(({ fn }) => fn === 'sum' || fn === 'register');
  return [
    ...aggregates.map(({ name }) => name),
    ...(peak ? usages.flatMap(({ name }) => [`${name}_peak`, `${name}_peak_at`]) : []),
    ...(estimate ? usages.map(({ name }) => `${name}_estimated`) : []),
  ];
}

/** Why a total cannot be given, if it has passed what a number holds exactly. */
export function overflowOf({ aggregates }: Layout, row: Row = []): string | undefined {
  const over = aggregates.find(
    ({ int, column }) =>
      Math.abs(numberAt(row, column)) > (int ? Number.MAX_SAFE_INTEGER : Number.MAX_VALUE),
  );
  return over && `the total of ${over.name} is too large to be exact. Total shorter ranges`;
}

/** One row of an answer, while series are being added to it. */
export class Tally {
  private row: Row | undefined;
  private expectedSamples = 0;
  private readonly warnings = new Map<string, Warning>();
  private untold = 0;
  /** One for each of the inquiry's `usages`, if the question asks for peaks. */
  private readonly demands: readonly Demand[];
  /** By column. */
  private readonly estimates: ({ estimated: number; removed: number } | undefined)[] = [];

  constructor(
    private readonly inquiry: Inquiry,
    private readonly part: Part,
  ) {
    const { peakWindows } = inquiry.division;
    this.demands = peakWindows
      ? inquiry.usages.map(({ column }) => new Demand(column, peakWindows, part.peakStarts))
      : [];
  }

  /** How many windows it holds for its peaks. */
  get windows(): number {
    return this.demands.length * this.part.peakStarts.length;
  }

  /** Adds the shares of one device. A group puts the device's id before each of its warnings. */
  add(shares: readonly Share[], prefix: string): void {
    const { layout } = this.inquiry;
    this.expectedSamples += expectedOf(shares);
    for (const { evidence, spans, row, adjustments, ruledOut, warnings } of shares) {
      if (row) this.row = this.row ? sumOfSeries(layout, [this.row, row]) : row;
      for (const warning of warnings)
        this.warn(isCircumstance(warning) ? warning : { ...warning, text: prefix + warning.text });
      for (const [usage, demand] of this.demands.entries())
        demand.add(evidence, spans, ruledOut[usage]);
      for (const { column, estimated, removed } of adjustments) {
        const sum = (this.estimates[column] ??= { estimated: 0, removed: 0 });
        sum.estimated += estimated;
        sum.removed += removed;
      }
    }
  }

  warn(warning: Warning): void {
    if (this.warnings.size < MOST_WARNINGS || this.warnings.has(warning.text))
      this.warnings.set(warning.text, warning);
    else this.untold++;
  }

  finish(labels: Labels): UsageRow {
    const { inquiry, part } = this;
    const warnings = [...this.warnings.values()];
    const overflow = overflowOf(inquiry.layout, this.row);
    if (overflow) warnings.unshift({ kind: 'refused', text: overflow });
    if (this.untold > 0) {
      const text = `${grouped(this.untold)} more, which each device's own rows give`;
      warnings.push({ kind: 'more', text });
    }
    const { from, to } = part.period;
    return {
      ...labels,
      ...(inquiry.question.every && { from: inquiry.time(from), to: inquiry.time(to) }),
      ...(part.band !== undefined && { band: part.band }),
      values: Object.fromEntries(
        this.values().map(([name, value]) => [name, overflow ? null : value]),
      ),
      samples: samplesOf(this.row),
      expectedSamples: this.expectedSamples,
      warnings,
    };
  }

  private values(): [string, Value | null][] {
    const { inquiry } = this;
    const { layout, usages, question } = inquiry;
    const terms = samplesOf(this.row);
    const row = [...(this.row ?? layout.aggregates.map(() => NaN))];
    for (const { column } of usages) {
      const sum = this.estimates.at(column);
      if (sum) row[column] = (numberAt(row, column) || 0) + sum.estimated - sum.removed;
    }
    const clean = rounded(layout, row);
    const values = layout.aggregates.map((one) => fromRowValue(one, clean.at(one.column) ?? NaN));
    for (const peak of this.demands.map((demand) => demand.peak())) {
      if (peak) values.push(withoutNoise(peak.rate, terms), inquiry.time(peak.minute));
      else values.push(null, null);
    }
    for (const { column } of question.estimate ? usages : [])
      values.push(withoutNoise(this.estimates.at(column)?.estimated ?? 0, terms));
    return valueNamesOf(layout, question).map((name, at) => [name, values[at]]);
  }
}

function sumOfSeries(layout: Layout, rows: readonly Row[]): Row {
  const total = [...(addUp(layout, rows) ?? [])];
  // Totals carry no time, so among several series none is the last.
  for (const { fn, column } of layout.aggregates) if (fn === 'last') total[column] = NaN;
  return total;
}

/** Of one device's series, those that follow one another share one quota, and channels have one each. */
function expectedOf(shares: readonly Share[]): number {
  const dues = shares.map(({ evidence: { inquiry, interval }, spans }) =>
    sumOf(spans.map((span) => readingsDue(inquiry.layout.zone, interval, span))),
  );
  const quotas = sumOf(shares.map(({ row }, at) => samplesOf(row) / (dues[at] || 1)));
  return sumOf(dues.sort((a, b) => b - a).slice(0, Math.ceil(quotas - 1e-9) || 1));
}
