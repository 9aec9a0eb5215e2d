import { grouped, UsageError } from '#common';
import type { Series } from '#readings';
import { compareDeviceIds } from '#storage';
import type { Inquiry } from '../inspect/inquiry';
import type { InspectedDevice } from '../inspect/inspect';
import { doubtsIn } from '../inspect/warnings';
import type { UsageRow } from '../model/answer';
import { seriesNameOf } from '../model/series-name';
import type { Part } from '../question/parts';
import { letOthersRun } from '../read/pause';
import { isShown, type Share, sharesOf } from './shares';
import { type Labels, overflowOf, Tally } from './tally';

/** Groups are held until their last device has been read. These keep them to a few hundred megabytes. */
const MOST_HELD_ROWS = 250_000;
const MOST_HELD_WINDOWS = 25_000_000;

/** The rows that have the same labels: one for each part of the range. */
interface Group {
  readonly labels: Labels;
  readonly tallies: Map<Part, Tally>;
}

/** Makes rows of the devices that it is given, and holds only those that a later device may add to. */
export class Totals {
  /** By a text that sorts as the groups should. */
  private readonly open = new Map<string, Group>();
  private finished: [id: string, rows: UsageRow[]][] = [];
  /** By account, how many of its devices are still to come. */
  private readonly awaited = new Map<string, number>();
  private readonly named: ReadonlySet<string>;
  private readonly held = { rows: 0, windows: 0 };

  constructor(private readonly inquiry: Inquiry) {
    const { accounts, range, only } = inquiry.question;
    this.named = new Set(only ?? accounts?.devicesIn(range));
    for (const id of this.named) {
      for (const account of this.accountsOf(id))
        this.awaited.set(account, (this.awaited.get(account) ?? 0) + 1);
    }
  }

  /** Takes in one device, and tells what became of it. A refused one is added to no row. */
  async add({
    deviceId,
    series,
  }: InspectedDevice): Promise<{ refusal?: string; hasRows: boolean }> {
    const { layout, question } = this.inquiry;
    const shown = series
      .map((evidence) => ({ evidence, doubts: doubtsIn(evidence) }))
      .filter(({ evidence, doubts }) => isShown(evidence, doubts, this.named.has(deviceId)));
    const shares: Share[] = [];
    let refusal = series.map(({ history }) => history.refusal).find(Boolean);
    for (const { evidence, doubts } of shown) {
      for (const share of sharesOf(evidence, doubts, shown.length === 1)) {
        shares.push(share);
        refusal ??= overflowOf(layout, share.row);
        await letOthersRun();
      }
    }
    const isGrouped = Boolean(question.groupBy ?? question.accounts);
    const byTally = new Map<Tally, Share[]>();
    for (const share of refusal && !isGrouped ? [] : shares) {
      const tally = this.tallyFor(share);
      if (!byTally.get(tally)?.push(share)) byTally.set(tally, [share]);
      await letOthersRun();
    }
    for (const [tally, own] of byTally) {
      if (refusal)
        tally.warn({ kind: 'refused', text: `${deviceId}: left out as it has no exact total` });
      else tally.add(own, isGrouped ? `${deviceId}: ` : '');
      await letOthersRun();
    }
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

  private tallyFor({ evidence, account, part }: Share): Tally {
    const { inquiry, held } = this;
    const [id, labels] = this.labelsOf(evidence.history.series, account);
    const group = this.open.get(id) ?? { labels, tallies: new Map<Part, Tally>() };
    this.open.set(id, group);
    const known = group.tallies.get(part);
    if (known) return known;
    const tally = new Tally(inquiry, part);
    group.tallies.set(part, tally);
    held.windows += tally.windows;
    if (++held.rows <= MOST_HELD_ROWS && held.windows <= MOST_HELD_WINDOWS) return tally;
    throw new UsageError(
      `The groups would take over ${grouped(MOST_HELD_ROWS)} rows, or ${grouped(MOST_HELD_WINDOWS)} windows for their peaks. Ask for a shorter range, longer periods or fewer devices`,
    );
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
    const { accounts, range } = this.inquiry.question;
    const tenancies = accounts?.tenanciesOf(deviceId, range) ?? [];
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
      for (const part of this.inquiry.division.parts) {
        const tally = tallies.get(part);
        if (!tally) continue;
        rows.push(tally.finish(labels));
        this.held.windows -= tally.windows;
        await letOthersRun();
      }
      this.finished.push([id, rows]);
      this.open.delete(id);
    }
  }
}
