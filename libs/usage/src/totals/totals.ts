import { setImmediate } from 'node:timers/promises';
import { grouped, UsageError } from '#common';
import { MINUTES_PER_DAY, type Series } from '#readings';
import { type Row, samplesOf } from '#rollup';
import { compareDeviceIds, type Range } from '#storage';
import type { UsageRow, Warning } from '../model/answer';
import type { InspectedDevice, Inspection } from '../inspect/inspect';
import type { Grid, Inquiry } from '../inspect/inquiry';
import { readingsDue } from '../inspect/intervals';
import type { Part } from '../question/parts';
import { finderOf, overlap, overlaps } from '../read/range';
import { addUp, groupedBy, sumOf } from '../read/rows';
import { seriesNameOf } from '../model/series-name';
import { isCircumstance, isEvent, warningsFor } from '../inspect/warnings';
import { type Adjustment, estimatesOf } from './estimates';
import { cellsWithoutPeak, Demand, PeakWindows } from './peaks';
import { overflowOf, Tally } from './tally';

/** Groups are held until their last device has been read. These keep them to a few hundred megabytes. */
const MOST_HELD_ROWS = 250_000;
const MOST_HELD_WINDOWS = 25_000_000;
/** A meter that has been silent for longer than this, and than the range lasts, is taken to be retired. */
const RETIRED_AFTER_MINUTES = 31 * MINUTES_PER_DAY;

/** This many rows take a few milliseconds. */
const ROWS_PER_TURN = 1000;

type Labels = Pick<UsageRow, 'device' | 'tags' | 'account'>;

/** The rows that have the same labels: one for each part of the range. */
interface Group {
  readonly labels: Labels;
  readonly tallies: Map<Part, Tally>;
}

/** What one series used in the spans of one part for which one account held it. */
interface Share {
  readonly inspection: Inspection;
  readonly account: string | undefined;
  readonly part: Part;
  readonly spans: readonly Range[];
  readonly row: Row | undefined;
  readonly adjustments: readonly Adjustment[];
  /** For each of the inquiry's `usages`, the starts of the series' cells that can hold no peak. */
  readonly ruledOut: readonly ReadonlySet<number>[];
  readonly warnings: readonly Warning[];
}

/** Makes rows of the devices that it is given, and holds only those that a later device may add to. */
export class Totals {
  /** By a text that sorts as the groups should. */
  private readonly open = new Map<string, Group>();
  private finished: [id: string, rows: UsageRow[]][] = [];
  private readonly peakWindows: PeakWindows | undefined;
  /** By account, how many of its devices are still to come. */
  private readonly awaited = new Map<string, number>();
  private readonly named: ReadonlySet<string>;
  private readonly held = { rows: 0, windows: 0 };

  constructor(private readonly inquiry: Inquiry) {
    const { peak, accounts, range, only } = inquiry.question;
    this.peakWindows = peak ? new PeakWindows(inquiry, peak) : undefined;
    this.named = new Set(only ?? accounts?.devicesIn(range));
    for (const id of this.named) {
      for (const account of this.accountsOf(id))
        this.awaited.set(account, (this.awaited.get(account) ?? 0) + 1);
    }
  }

  /** Takes in one device, and tells what became of it. A refused one is added to no row. */
  async add({
    deviceId,
    grid,
    series,
  }: InspectedDevice): Promise<{ refusal?: string; hasRows: boolean }> {
    const { layout, question, division } = this.inquiry;
    const shown = series.filter((one) => this.isShown(one, grid));
    const shares: Share[] = [];
    for (const one of shown) {
      const shareOut = this.sharerOf(one, grid, shown.length === 1);
      await inTurns(division.parts, (part) => shares.push(...shareOut(part)));
    }
    let refusal = series.map(({ evidence }) => evidence.history.refusal).find(Boolean);
    await inTurns(shares, ({ row }) => (refusal ??= overflowOf(layout, row)));
    const isGrouped = Boolean(question.groupBy ?? question.accounts);
    const byTally = new Map<Tally, Share[]>();
    await inTurns(refusal && !isGrouped ? [] : shares, (share) => {
      const tally = this.tallyFor(share);
      if (!byTally.get(tally)?.push(share)) byTally.set(tally, [share]);
    });
    await inTurns(byTally, ([tally, own]) => {
      if (refusal)
        tally.warn({ kind: 'refused', text: `${deviceId}: left out as it has no exact total` });
      else this.addShares(tally, own, grid, isGrouped ? `${deviceId}: ` : '');
    });
    await this.closeGroupsOf(deviceId);
    return { refusal, hasRows: shares.length > 0 };
  }

  /** The rows that can be given now. Unless they come device by device, that is none until the end. */
  async take(isEnd: boolean): Promise<UsageRow[]> {
    const { groupBy = ['device'], accounts } = this.inquiry.question;
    if (isEnd) await this.close(() => true);
    else if (accounts || groupBy[0] !== 'device') return [];
    const groups = this.finished.sort(([a], [b]) => compareDeviceIds(a, b));
    this.finished = [];
    this.held.rows = 0;
    return groups.flatMap(([, rows]) => rows);
  }

  /** A series with nothing in the range gets a row only if it was asked for, or has lately reported. */
  private isShown(
    { evidence: { history, missing, relations }, doubts }: Inspection,
    grid: Grid,
  ): boolean {
    const { range } = this.inquiry;
    if (grid.rowsOf(history.cells, [range]).length > 0 || history.refusal) return true;
    // A register that has come back since tells that something was used in the range.
    if (doubts.some((doubt) => isEvent(doubt) && doubt.amount)) return true;
    if (this.named.has(history.series.deviceId) && (relations.length === 0 || missing.length > 0))
      return true;
    const silence =
      range.from - (history.last?.to ?? (history.cells.size > 0 ? range.from : -Infinity));
    const hasBegun = (history.first?.from ?? -Infinity) < range.to;
    const isRecent = silence < Math.max(RETIRED_AFTER_MINUTES, range.to - range.from);
    return hasBegun && isRecent && doubts.some((doubt) => !isCircumstance(doubt));
  }

  /** Gives what one series has in each part, in order: a share for each account that held it then. */
  private sharerOf(inspection: Inspection, grid: Grid, isAlone: boolean): (part: Part) => Share[] {
    const { layout, question, range } = this.inquiry;
    const { series, cells } = inspection.evidence.history;
    const estimates = question.estimate ? estimatesOf(inspection.evidence, grid) : undefined;
    const tenancies: (Range & { account?: string })[] = question.accounts?.tenanciesOf(
      series.deviceId,
      range,
    ) ?? [range];
    const holders = [...groupedBy(tenancies, ({ account }) => account)];
    const ruledOut = question.peak ? cellsWithoutPeak(inspection.evidence, grid) : [];
    const doubtsDuring = finderOf(inspection.doubts);
    return (part) => {
      const doubts = doubtsDuring(part.period);
      return holders.flatMap(([account, held]) => {
        const spans = part.spans.flatMap((span) =>
          held.filter((one) => overlaps(one, span)).map((one) => overlap(one, span)),
        );
        const row = addUp(layout, grid.rowsOf(cells, spans));
        const adjustments = estimates ? grid.rowsOf(estimates, spans).flat() : [];
        const warnings = doubts.length > 0 ? warningsFor(doubts, spans) : [];
        // An empty part is left out if another series was in use then, or no account held the meter.
        const isMissed = isAlone || warnings.some((warning) => !isCircumstance(warning));
        const hasRow = row ?? adjustments.at(0) ?? (spans.length > 0 && account !== '' && isMissed);
        const share = { inspection, account, part, spans, row, adjustments, ruledOut, warnings };
        return hasRow ? share : [];
      });
    };
  }

  /** Adds one device's shares of a row. A group puts the device's id before each of its warnings. */
  private addShares(tally: Tally, shares: readonly Share[], grid: Grid, prefix: string): void {
    tally.expectedSamples += this.expectedOf(shares);
    for (const { inspection, spans, row, adjustments, ruledOut, warnings } of shares) {
      if (row) tally.add(row);
      for (const warning of warnings)
        tally.warn(isCircumstance(warning) ? warning : { ...warning, text: prefix + warning.text });
      for (const [at, demand] of tally.demands.entries())
        demand.add(inspection.evidence, grid, spans, this.inquiry.usages[at].column, ruledOut[at]);
      for (const adjustment of adjustments) tally.adjust(adjustment);
    }
  }

  /** Of one device's series, those that follow one another share one quota, and channels have one each. */
  private expectedOf(shares: readonly Share[]): number {
    const { zone } = this.inquiry.layout;
    const dues = shares.map(({ inspection, spans }) =>
      sumOf(spans.map((span) => readingsDue(zone, inspection.evidence.interval, span))),
    );
    const quotas = sumOf(shares.map(({ row }, at) => samplesOf(row) / (dues[at] || 1)));
    return sumOf(dues.sort((a, b) => b - a).slice(0, Math.ceil(quotas - 1e-9) || 1));
  }

  private tallyFor({ inspection, account, part }: Share): Tally {
    const { inquiry, peakWindows, held } = this;
    const [id, labels] = this.labelsOf(inspection.evidence.history.series, account);
    const group = this.open.get(id) ?? { labels, tallies: new Map<Part, Tally>() };
    this.open.set(id, group);
    const known = group.tallies.get(part);
    if (known) return known;
    const tally = new Tally(inquiry, part);
    group.tallies.set(part, tally);
    if (peakWindows) {
      tally.demands = inquiry.usages.map(
        () => new Demand(peakWindows.windows, peakWindows.startsIn(part)),
      );
    }
    held.windows += this.windowsIn(part);
    if (++held.rows <= MOST_HELD_ROWS && held.windows <= MOST_HELD_WINDOWS) return tally;
    throw new UsageError(
      `The groups would take over ${grouped(MOST_HELD_ROWS)} rows, or ${grouped(MOST_HELD_WINDOWS)} windows for their peaks. Ask for a shorter range, longer periods or fewer devices`,
    );
  }

  private windowsIn(part: Part): number {
    return (this.peakWindows?.startsIn(part).length ?? 0) * this.inquiry.usages.length;
  }

  /** No label holds a NUL, and that sorts before every character that one can hold. */
  private labelsOf(series: Series, account: string | undefined): [string, Labels] {
    const { groupBy, accounts } = this.inquiry.question;
    const own = seriesNameOf(this.inquiry.layout, series);
    if (!groupBy && !accounts) return [series.key, own];
    const [{ deviceId }, tags] = [series, new Map(Object.entries(own.tags))];
    const keys = groupBy ?? [];
    const values = keys.map((name) => (name === 'device' ? deviceId : tags.get(name)));
    const tagKeys = keys.filter((name) => name !== 'device');
    const labels = {
      ...(account !== undefined && { account }),
      ...(keys.includes('device') && { device: deviceId }),
      ...(tagKeys.length > 0 && {
        tags: Object.fromEntries([...tags].filter(([name]) => tagKeys.includes(name))),
      }),
    };
    return [[account, ...values].join('\0'), labels];
  }

  private accountsOf(deviceId: string): Set<string> {
    const tenancies =
      this.inquiry.question.accounts?.tenanciesOf(deviceId, this.inquiry.range) ?? [];
    return new Set(tenancies.map(({ account }) => account).filter(Boolean));
  }

  /** A group that no later device can add to is made into rows, which lets go of its peaks' windows. */
  private async closeGroupsOf(deviceId: string): Promise<void> {
    const done = new Set<string | undefined>();
    for (const account of this.accountsOf(deviceId)) {
      const left = (this.awaited.get(account) ?? 0) - 1;
      this.awaited.set(account, left);
      if (left === 0) done.add(account);
    }
    const { groupBy, accounts } = this.inquiry.question;
    const isByDevice = groupBy ? groupBy.includes('device') : !accounts;
    if (isByDevice || done.size > 0)
      await this.close(({ account }) => isByDevice || done.has(account));
  }

  private async close(isDone: (labels: Labels) => boolean): Promise<void> {
    for (const [id, { labels, tallies }] of this.open) {
      if (!isDone(labels)) continue;
      const rows: UsageRow[] = [];
      await inTurns(this.inquiry.division.parts, (part) => {
        const tally = tallies.get(part);
        if (!tally) return;
        rows.push(tally.finish(labels));
        this.held.windows -= this.windowsIn(part);
      });
      this.finished.push([id, rows]);
      this.open.delete(id);
    }
  }
}

/** Does some work for each item, and lets the event loop run in between, as a worker's live readings need. */
async function inTurns<T>(items: Iterable<T>, work: (item: T) => unknown): Promise<void> {
  let done = 0;
  for (const item of items) {
    work(item);
    if (++done % ROWS_PER_TURN === 0) await setImmediate();
  }
}
