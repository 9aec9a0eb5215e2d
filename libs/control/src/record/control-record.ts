import { randomUUID } from 'node:crypto';
import { type Clock, SluiceError, systemClock } from '#common';
import { type Entry, type RecordStore, StoreError, unlessMisconfigured } from '#storage';
import { type ControlSettings, recordedSettingsOf } from './changes';
import { format2Layout, recordOfPlacements, refusalOfFormat2 } from './earlier-formats';
import {
  type Contents,
  type ControlState,
  FORMAT,
  parseJson,
  type RecordedLayout,
  type RecordedSettings,
  STORED,
  withLayouts,
} from './state';

/** What is to change in the record, or undefined if nothing is. */
type Change = Partial<Contents> | undefined;

const DAY_SECONDS = 86_400;
/** A running worker copies the record daily, so all time is searched only after a long stop. */
const RECENT_SECONDS = 60 * DAY_SECONDS;
/** The record gets this many copies within a retention, so a few failed renewals do no harm. */
const COPIES_PER_RETENTION = 4;
const MOST_ATTEMPTS = 10;

/** One copy of one revision. */
interface Copy extends Entry {
  readonly bucket: string;
  readonly revision: number;
}

const isOfThisFormat = ({ fields }: Copy): boolean => fields.control !== undefined;

/** A backup may be restored under another name, and then takes its record's names along. */
function renamed(layout: RecordedLayout, from: string, to: string): RecordedLayout {
  const [fromDatabase, toDatabase] = [from, to].map((name) => `${name.split('/')[0]}/`);
  const rename = (name: string): string => {
    if (name === from) return to;
    return name.startsWith(fromDatabase) ? toDatabase + name.slice(fromDatabase.length) : name;
  };
  const { minutes, rollups } = layout.buckets;
  return { ...layout, buckets: { minutes: rename(minutes), rollups: rename(rollups) } };
}

/** The InfluxDB buckets that some settings name, with the first one's rollups first. */
export const bucketsOf = (all: readonly RecordedSettings[]): string[] => [
  ...new Set(all.flatMap(({ buckets }) => [buckets.rollups, buckets.minutes])),
];

/**
 * The one record that says what a node's data means, and where it lies. Each write adds a whole
 * revision, beside the rollups and beside the minutes, so that it is found when either has moved.
 */
export class ControlRecord {
  readonly group: string;
  /** By InfluxDB bucket, how old its newest copy may get. It is worked out again after each copy. */
  private readonly copyAfterSeconds = new Map<string, number>();

  constructor(
    readonly records: RecordStore,
    readonly settings: ControlSettings,
    readonly clock: Clock = systemClock,
  ) {
    this.group = settings.WRITER_GROUP;
  }

  /** This process's settings, as they would be recorded. */
  async wanted(): Promise<RecordedSettings> {
    return recordedSettingsOf(this.settings, await this.records.buckets());
  }

  async read(): Promise<ControlState> {
    const { records } = this;
    const { minutes, rollups } = await records.buckets();
    let copies = await this.copiesIn([rollups, minutes]);
    if (copies.length === 0)
      copies = (await unlessMisconfigured(this.copiesIn(await records.formerDefaults()))) ?? [];
    const latest = copies.find(isOfThisFormat);
    const state = latest
      ? this.parse(latest)
      : recordOfPlacements(await records.readFormerPlacements());
    // Layouts of format 2 count before the first revision, or if that release has migrated since.
    const inherited = copies.filter(({ revision }) => revision > state.revision);
    if (inherited.length === 0) return state;

    // Format 2 kept its layouts beside the rollups, so their place tells where those are.
    const home = inherited.some(({ bucket }) => bucket === rollups) ? rollups : inherited[0].bucket;
    const buckets = { minutes: home === rollups ? minutes : home, rollups: home };
    const layouts = inherited
      .filter(({ bucket }) => bucket === home)
      .map((copy) => format2Layout(copy, buckets) ?? this.refuseUnreadable())
      .reverse();
    const { revision } = inherited[0];
    return { ...state, ...withLayouts(state, layouts), revision, inherited: true };
  }

  /**
   * Writes the next revision, and resolves with the record as it then is. InfluxDB has no
   * conditional write, so the revision is read back, and made again if another writer's came first.
   */
  async update(changeOf: (state: ControlState) => Change | Promise<Change>): Promise<ControlState> {
    let state = await this.read();
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const change = await changeOf(state);
      if (!change) return state;
      const next = { ...state, ...change, revision: state.revision + 1, stamp: randomUUID() };
      for (const bucket of bucketsOf([await this.wanted(), ...state.layouts]))
        await this.write(next, bucket);
      state = await this.read();
      if (state.stamp === next.stamp) return state;
    }
    const detail = `InfluxDB at ${this.records.url} does not give back what was written to ${this.records.measurement}. Stop whatever else writes to it`;
    throw new StoreError({ kind: 'unavailable', detail });
  }

  /**
   * Copies the record to the present in each InfluxDB bucket that has no recent copy. A copy keeps
   * its revision, so it never undoes a later one. Call this every few minutes, since retention can
   * be as short as an hour.
   */
  async renew(state: ControlState): Promise<void> {
    if (state.revision === 0 || state.inherited) return;
    for (const bucket of bucketsOf([await this.wanted()])) {
      const seconds = this.copyAfterSeconds.get(bucket) ?? (await this.learnCopyAfter(bucket));
      const recent = await this.records.read(bucket, ['revision'], seconds);
      if (recent.some(({ fields }) => Number(fields.revision) >= state.revision)) continue;
      await this.write(state, bucket);
      this.copyAfterSeconds.delete(bucket);
    }
  }

  private async learnCopyAfter(bucket: string): Promise<number> {
    const keptSeconds = 60 * ((await this.records.keepMinutes(bucket)) ?? Infinity);
    // A record that is kept for ever is renewed too, since its retention may be shortened later.
    const seconds = Math.min(DAY_SECONDS, keptSeconds / COPIES_PER_RETENTION);
    this.copyAfterSeconds.set(bucket, seconds);
    return seconds;
  }

  private async write(state: ControlState, bucket: string): Promise<void> {
    const { revision, stamp, layouts, placement, notes } = state;
    const control = JSON.stringify({ format: FORMAT, bucket, stamp, layouts, placement, notes });
    const wanted = await this.wanted();
    // Each group's series gets a copy, since a worker of format 2 looks only at its own.
    for (const settings of layouts.length > 0 ? layouts : [wanted]) {
      const fields = { revision, control, layout: refusalOfFormat2(settings) };
      const appended = this.records.append(bucket, settings.group, fields);
      // The copy beside the rollups is the one that counts. Another bucket may be full, or gone.
      if (bucket !== wanted.buckets.rollups) await unlessMisconfigured(appended);
      else if (!(await appended)) this.refuseFull();
    }
  }

  /** The highest revision comes first. Of two with one number, it is the first that was written. */
  private async copiesIn(buckets: readonly string[]): Promise<Copy[]> {
    const readAll = async (seconds?: number): Promise<Copy[]> => {
      const copies: Copy[] = [];
      for (const bucket of new Set(buckets)) {
        const entries = await this.records.read(bucket, ['revision', 'control', 'layout'], seconds);
        for (const entry of entries)
          copies.push({ ...entry, bucket, revision: Number(entry.fields.revision) });
      }
      return copies.sort((a, b) => b.revision - a.revision);
    };
    const recent = await readAll(RECENT_SECONDS);
    // A late renewal can follow a higher revision, so a copy near the span's start proves nothing.
    const sinceMs = this.records.nowMs() - (RECENT_SECONDS * 1000) / 2;
    return recent.some((copy) => isOfThisFormat(copy) && copy.atMs > sinceMs) ? recent : readAll();
  }

  private parse({ fields, bucket, revision }: Copy): ControlState {
    const stored = parseJson(STORED, fields.control) ?? this.refuseUnreadable();
    const layouts = stored.layouts.map((layout) => renamed(layout, stored.bucket, bucket));
    return { ...stored, layouts, revision, inherited: false };
  }

  private refuseFull(): never {
    const detail = `InfluxDB at ${this.records.url} takes no more series, and ${this.records.measurement} needs one. Raise max-series-per-database in its [data] settings, or delete a device`;
    throw new StoreError({ kind: 'misconfigured', detail });
  }

  private refuseUnreadable(): never {
    const problem = `InfluxDB at ${this.records.url} holds a record in ${this.records.measurement} that this release cannot read. Use the release that wrote it`;
    throw new SluiceError('bad-settings', problem);
  }
}
