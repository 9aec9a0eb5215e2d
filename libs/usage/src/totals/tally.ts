import { grouped } from '#common';
import { fromRowValue, type Layout, numberAt, type Value } from '#readings';
import { type Row, samplesOf } from '#rollup';
import type { UsageRow, Warning } from '../model/answer';
import type { Inquiry } from '../inspect/inquiry';
import type { Part } from '../question/parts';
import type { Question } from '../question/query';
import { addUp } from '../read/rows';
import type { Adjustment } from './estimates';
import type { Demand } from './peaks';
import { rounded, withoutNoise } from './precision';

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
  expectedSamples = 0;
  /** These have an entry for each of the inquiry's `usages`, where the question asks for them. */
  demands: readonly Demand[] = [];
  readonly estimated: number[];
  private readonly adjusted: (number | undefined)[] = [];
  private row: Row | undefined;
  private readonly warnings = new Map<string, Warning>();
  private untold = 0;

  constructor(
    private readonly inquiry: Inquiry,
    private readonly part: Part,
  ) {
    this.estimated = inquiry.usages.map(() => 0);
  }

  /** Adds the total of one series. */
  add(row: Row): void {
    const { layout } = this.inquiry;
    if (!this.row) {
      this.row = row;
      return;
    }
    const total = [...(addUp(layout, [this.row, row]) ?? [])];
    // Totals carry no time, so among several series none is the last.
    for (const { fn, column } of layout.aggregates) if (fn === 'last') total[column] = NaN;
    this.row = total;
  }

  adjust({ usage, estimated, removed }: Adjustment): void {
    this.estimated[usage] += estimated;
    this.adjusted[usage] = (this.adjusted[usage] ?? 0) + estimated - removed;
  }

  warn(warning: Warning): void {
    if (this.warnings.size < MOST_WARNINGS || this.warnings.has(warning.text))
      this.warnings.set(warning.text, warning);
    else this.untold++;
  }

  finish(labels: Pick<UsageRow, 'device' | 'tags' | 'account'>): UsageRow {
    const { inquiry, part } = this;
    const warnings = [...this.warnings.values()];
    const overflow = overflowOf(inquiry.layout, this.row);
    if (overflow) warnings.unshift({ kind: 'refused', text: overflow });
    if (this.untold > 0)
      warnings.push({
        kind: 'more',
        text: `${grouped(this.untold)} more, which each device's own rows give`,
      });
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
    for (const [usage, { column }] of usages.entries()) {
      const change = this.adjusted[usage];
      if (change !== undefined) row[column] = (numberAt(row, column) || 0) + change;
    }
    const clean = rounded(layout, row);
    const values = layout.aggregates.map((one) => fromRowValue(one, clean.at(one.column) ?? NaN));
    for (const usage of question.peak ? usages.keys() : []) {
      const peak = this.demands.at(usage)?.peak();
      values.push(
        ...(peak ? [withoutNoise(peak.rate, terms), inquiry.time(peak.minute)] : [null, null]),
      );
    }
    if (question.estimate)
      values.push(...this.estimated.map((value) => withoutNoise(value, terms)));
    return valueNamesOf(layout, question).map((name, at) => [name, values[at]]);
  }
}
