import { counted, InputError, SluiceError, UsageError } from '#common';
import {
  formatMinute,
  fromRowValue,
  type Layout,
  MS_PER_MINUTE,
  printable,
  quote,
  type Series,
  timesOfPoint,
} from '#readings';
import { rowAt } from '#rollup';
import type { Range, StoredRun } from '#storage';
import type {
  ReadingVersion,
  SeriesName,
  UsageEvent,
  UsageGap,
  UsageRow,
  Warning,
} from './model/answer';
import { inspect, type InspectedDevice } from './inspect/inspect';
import { Inquiry } from './inspect/inquiry';
import type { Question } from './question/query';
import {
  JOURNAL_MINUTES_PER_REQUEST,
  readPoints,
  readVersions,
  ROWS_PER_REQUEST,
} from './read/pieces';
import { widened } from './read/range';
import { countDevices, DEVICES_PER_BATCH, type Reader } from './read/reader';
import { seriesNameOf } from './model/series-name';
import type { StoredState, UnsettledJob, UsageSource } from './read/source';
import { valueNamesOf } from './totals/tally';
import { Totals } from './totals/totals';
import { doubtsIn, isEvent, jobWarnings } from './inspect/warnings';

/** A small server adds up this many rows, which are a month's minutes of 50 devices, in good time. */
const ROWS_ADDED_PER_BATCH = 2_250_000;
/** A batch's cells are all held at once. */
const CELLS_PER_BATCH = 100_000;
const NAMED_DEVICES = 5;

export interface ReportOptions {
  /** Once it is aborted, no more is read, and the answer rejects with its reason. */
  readonly signal?: AbortSignal;
  readonly onProgress?: (devicesDone: number) => void;
}

/** Counts some devices for a message, and names the first few. */
function describeDevices(ids: readonly string[]): string {
  const named = ids.slice(0, NAMED_DEVICES).map((id) => printable(JSON.stringify(id), 100));
  return `${counted(ids.length, 'device')} (${named.join(', ')}${ids.length > NAMED_DEVICES ? ', ...' : ''})`;
}

/**
 * The answers to one question. Each is a stream, which reads a batch of devices at a time, so its
 * memory does not grow with the fleet. One that is refused throws before it gives anything.
 */
export class Report {
  /** What concerns the whole answer. It is complete once a stream has ended. */
  readonly warnings: Warning[];
  readonly layout: Layout;
  private readonly readers: readonly Reader[];

  constructor(
    private readonly source: UsageSource,
    readonly question: Question,
    private readonly state: StoredState,
    private readonly options: ReportOptions,
  ) {
    this.layout = source.layout;
    this.readers = source.readers(options.signal);
    this.warnings = [
      ...state.misfits.map((text) => ({ kind: 'settings', text })),
      ...state.notes.map((text) => ({ kind: 'note', text })),
    ];
  }

  /** The keys of each row's `values`, in order. */
  get valueNames(): string[] {
    return valueNamesOf(this.layout, this.question);
  }

  /** The keys of every tag that is stored at any tier, sorted and without the device tag. */
  async tagKeys(): Promise<string[]> {
    const keys = new Set<string>();
    for (const reader of this.readers) {
      for (const tier of reader.tiersWithJournal) {
        for (const key of await reader.paced(0, () => reader.queries.tagKeys(tier))) keys.add(key);
      }
    }
    keys.delete(this.layout.deviceTag);
    return [...keys].sort();
  }

  countDevices(): Promise<number> {
    return countDevices(this.readers, this.question);
  }

  /** A device that has no exact total gets no row, and a warning of the kind `refused`. */
  async *totals(): AsyncGenerator<UsageRow[]> {
    const { question, source, state } = this;
    await this.checkColumns();
    const [jobs] = await Promise.all([
      source.jobs().catch((error: unknown) => error as Error),
      this.warnOfDeadLetters(),
    ]);
    this.warnings.push(...jobWarnings(jobs));
    const inquiry = this.inquire(question, jobs instanceof Error ? [] : jobs);
    if (question.range.to > inquiry.now) this.note('The range has not ended yet');

    const totals = new Totals(inquiry);
    const [absent, refused]: string[][] = [[], []];
    const ready: UsageRow[] = [];
    let firstRefusal: string | undefined;
    let foundAny = false;
    for await (const device of this.inspectAll(inquiry)) {
      const { refusal, hasRows } = await totals.add(device);
      firstRefusal ??= refusal;
      if (refusal) refused.push(device.deviceId);
      else if (!hasRows) absent.push(device.deviceId);
      foundAny ||= device.series.some(({ history }) => history.cells.size > 0);
      for (const row of await totals.take(false)) ready.push(row);
      // Each piece of the stream costs its reader a write.
      if (ready.length >= DEVICES_PER_BATCH) yield ready.splice(0);
    }
    if (!foundAny && !firstRefusal && state.misfits.length > 0) {
      throw new InputError(
        `Nothing is stored in this range where the settings say, so it may be elsewhere. ${state.misfits[0]}`,
      );
    }
    yield ready.concat(await totals.take(true));
    if (absent.length > 0)
      this.note(`Nothing is stored in this range for ${describeDevices(absent)}, left out`);
    if (firstRefusal !== undefined) {
      const text = `No exact total, and so no row, for ${describeDevices(refused)}. For the first, ${firstRefusal}`;
      this.warnings.push({ kind: 'refused', text });
    } else if (!foundAny) {
      // An empty bill more likely comes of a wrong range or InfluxDB bucket than of no use at all.
      // Devices that were named have rows, which are then the ones to warn.
      const kind = question.only && !question.accounts ? 'note' : 'empty';
      this.warnings.push({ kind, text: 'Nothing is stored in this range' });
    }
  }

  /** The spans that lack readings. Series that follow or repeat one another count as one. */
  async *gaps(): AsyncGenerator<UsageGap[]> {
    await this.warnOfDeadLetters();
    const inquiry = this.inquireOfReadings({ findsEveryGap: true });
    if (!this.question.only && this.state.readsOnlyTheRange) {
      this.note(
        'InfluxDB 3 lists no device that is silent throughout the range; name those that matter',
      );
    }
    let foundAny = false;
    for await (const { series } of this.inspectAll(inquiry)) {
      foundAny = true;
      // A device's gaps are in order of channel, and each channel's in order of time.
      yield series.flatMap(({ history, missing }) => {
        const name = this.nameOf(history.series);
        return missing.map((gap) => ({ ...name, ...this.timesOf(gap), missingSamples: gap.count }));
      });
    }
    if (!foundAny) this.note('No device is stored, so none has gaps');
  }

  /** What happened in the readings, and puts the range's totals in doubt. */
  async *events(): AsyncGenerator<UsageEvent[]> {
    const inquiry = this.inquireOfReadings();
    for await (const { series } of this.inspectAll(inquiry)) {
      const events = series.flatMap(doubtsIn).filter(isEvent);
      yield events
        .sort((a, b) => a.from - b.from)
        .map((doubt) => ({
          ...this.nameOf(doubt.series),
          kind: doubt.kind,
          ...this.timesOf(doubt),
          amount: Number.isFinite(doubt.amount) ? (doubt.amount ?? null) : null,
          text: doubt.text,
        }));
    }
  }

  /** The devices that reported before the range and not in it, each with its last reading. */
  async *silent(): AsyncGenerator<(SeriesName & { lastReading: string })[]> {
    const { range } = this.inquireOfReadings();
    if (this.state.readsOnlyTheRange) {
      this.note('InfluxDB 3 is not searched outside the range, so no silent device can be found');
    }
    for await (const [reader, deviceIds] of this.batches(DEVICES_PER_BATCH)) {
      const seen = new Set<string>();
      const latest = new Map<string, { series: Series; minute: number }>();
      const { from } = await reader.historyAround(range);
      // Where a device's minutes have expired, its last rollup tells when it was last read.
      for (const tier of reader.tiers) {
        const unseen = deviceIds.filter((id) => !seen.has(id));
        const selection = {
          tier,
          deviceIds: unseen,
          range: { from, to: reader.windows[tier].start(range.to) },
        };
        for (const point of await reader.ends(selection, 'last')) {
          const { deviceId } = point.series;
          seen.add(deviceId);
          if (point.minute > (latest.get(deviceId)?.minute ?? -Infinity))
            latest.set(deviceId, point);
        }
      }
      yield deviceIds
        .flatMap((id) => latest.get(id) ?? [])
        .filter(({ minute }) => minute < range.from)
        .map(({ series, minute }) => ({ ...this.nameOf(series), lastReading: this.time(minute) }));
    }
  }

  /** The stored points of one tier, device by device. A device may come as several runs. */
  points(): AsyncGenerator<StoredRun[]> {
    const { range, tier = 0 } = this.question;
    const { minutes, measurement } = this.layout.resolutions[tier];
    const read = (reader: Reader, ids: string[]): AsyncIterable<StoredRun[]> =>
      readPoints(reader, tier, ids, range);
    return this.listRuns(measurement, this.state.horizons[tier], ROWS_PER_REQUEST * minutes, read);
  }

  /** The journal, device by device, with each reading's versions from the oldest to the newest. */
  async *versions(): AsyncGenerator<ReadingVersion[]> {
    const { journal, fields } = this.layout;
    if (!journal)
      throw new UsageError(
        'A listing of versions needs JOURNAL, which is off; set it as the workers have it',
      );
    const pieces = this.listRuns(
      journal.measurement,
      this.state.horizons[0],
      JOURNAL_MINUTES_PER_REQUEST,
      (reader, ids) => readVersions(reader, ids, this.question.range),
    );
    for await (const runs of pieces) {
      for (const run of runs) {
        const name = this.nameOf(run.series);
        yield run.minutes.map((_, at) => {
          const { slotMs, publishedAtMs } = timesOfPoint(journal, run, at);
          const values = rowAt(run, at).map(
            (value, field) => [fields[field].name, fromRowValue(fields[field], value)] as const,
          );
          return {
            ...name,
            timestamp: this.instant(slotMs),
            published: this.instant(publishedAtMs),
            values: Object.fromEntries(values),
          };
        });
      }
    }
  }

  private nameOf(series: Series): SeriesName {
    return seriesNameOf(this.layout, series);
  }

  private time(minute: number): string {
    return formatMinute(minute, this.layout.zone);
  }

  private timesOf({ from, to }: Range): { from: string; to: string } {
    return { from: this.time(from), to: this.time(to) };
  }

  /** A time with its seconds, and with its milliseconds if it has any. */
  private instant(ms: number): string {
    const minute = this.time(Math.floor(ms / MS_PER_MINUTE));
    const seconds = new Date(ms).toISOString().slice(17, 23).replace('.000', '');
    return minute.slice(0, 17) + seconds + minute.slice(19);
  }

  private note(text: string): void {
    this.warnings.push({ kind: 'note', text });
  }

  private async warnOfDeadLetters(): Promise<void> {
    for (const text of (await this.source.deadLetters?.waiting()) ?? [])
      this.warnings.push({ kind: 'dead-letters', text });
  }

  private async checkColumns(): Promise<void> {
    const { groupBy = [], nameOf } = this.question;
    const names = this.valueNames;
    const taken = names.find((name, at) => names.indexOf(name) !== at);
    if (taken)
      throw new UsageError(
        `A field is named ${quote(taken)}, so a peak or an estimate cannot have that column`,
      );
    const known = [
      'device',
      ...(groupBy.some((key) => key !== 'device') ? await this.tagKeys() : []),
    ];
    const unknown = groupBy.find((key) => !known.includes(key));
    if (unknown === undefined) return;
    throw new UsageError(
      `${nameOf('groupBy')} ${quote(unknown)} is not a stored tag; give one of ${printable(known.join(', '), 500)}`,
    );
  }

  private inquire(question: Question, jobs: readonly UnsettledJob[]): Inquiry {
    const { source, state } = this;
    if (state.unusableRollups && question.tier !== 0)
      throw new SluiceError('bad-settings', state.unusableRollups);
    return new Inquiry(question, { layout: this.layout, state, jobs, nowMs: source.nowMs() });
  }

  /** An inquiry that adds nothing up, so its range is widened to the finest windows that are kept. */
  private inquireOfReadings({ findsEveryGap = false } = {}): Inquiry {
    const { question, state } = this;
    const kept = state.horizons.findIndex((horizon) => horizon <= question.range.from);
    const tier = question.tier ?? Math.max(0, kept);
    if (question.tier === undefined && tier > 0) {
      const { name } = this.layout.resolutions[tier];
      this.note(
        `Minutes are kept only from ${this.time(state.horizons[0])}, so gaps are whole ${name} windows`,
      );
    }
    const range = widened(question.range, this.readers[0].windows[tier]);
    const { only, interval, nameOf } = question;
    return this.inquire({ range, only, interval, tier: question.tier, findsEveryGap, nameOf }, []);
  }

  private async *inspectAll(inquiry: Inquiry): AsyncGenerator<InspectedDevice> {
    const { edges, tierSpans } = inquiry.gridFor([]);
    const { resolutions } = inquiry.layout;
    const rows = tierSpans.reduce(
      (sum, { from, to, tier }) => sum + (to - from) / resolutions[tier].minutes,
      0,
    );
    const size = Math.min(CELLS_PER_BATCH / edges.length, ROWS_ADDED_PER_BATCH / rows);
    // An account must hear of a meter of its own that has never been stored.
    const { accounts, only, range } = inquiry.question;
    const unseen = new Set(only ? [] : accounts?.devicesIn(range));
    for await (const [reader, deviceIds] of this.batches(size)) {
      for await (const device of inspect(reader, inquiry, deviceIds)) {
        const isNamed = unseen.delete(device.deviceId) || only !== undefined;
        if (isNamed || !device.beginsLater) yield device;
      }
    }
    for await (const [reader, deviceIds] of this.batches(size, [...unseen]))
      yield* inspect(reader, inquiry, deviceIds);
  }

  /** Only a batch of one device takes several requests, so a device's rows stay together. */
  private async *listRuns<R extends { readonly series: Series }>(
    measurement: string,
    horizon: number,
    minutesPerRequest: number,
    read: (reader: Reader, deviceIds: string[]) => AsyncIterable<R[]>,
  ): AsyncGenerator<R[]> {
    const { range, only } = this.question;
    if (range.from < horizon)
      this.note(
        `${measurement} is kept only from ${this.time(horizon)}, so earlier points may be gone`,
      );
    const absent: string[] = [];
    let foundAny = false;
    for await (const [reader, deviceIds] of this.batches(
      minutesPerRequest / (range.to - range.from),
    )) {
      const unseen = new Set(deviceIds);
      for await (const runs of read(reader, deviceIds)) {
        for (const { series } of runs) unseen.delete(series.deviceId);
        foundAny ||= runs.length > 0;
        yield deviceIds.flatMap((id) => runs.filter(({ series }) => series.deviceId === id));
      }
      if (only) absent.push(...unseen);
    }
    const nothing = `${measurement} holds nothing in this range`;
    if (absent.length > 0) this.note(`${nothing} for ${describeDevices(absent)}`);
    else if (!foundAny) this.note(nothing);
  }

  private async *batches(
    most: number,
    only = this.question.only,
  ): AsyncGenerator<[Reader, string[]]> {
    const size = Math.max(1, Math.min(DEVICES_PER_BATCH, Math.floor(most)));
    let done = 0;
    for (const reader of this.readers) {
      for await (const deviceIds of reader.deviceBatches(
        { range: this.question.range, only },
        size,
      )) {
        yield [reader, deviceIds];
        this.options.signal?.throwIfAborted();
        this.options.onProgress?.((done += deviceIds.length));
      }
    }
  }
}
