import { randomUUID } from 'node:crypto';
import { type Clock, SluiceError, systemClock } from '#common';
import type { InfluxSettings, LayoutSettings } from '#config';
import { type Entry, isMisconfigured, type RecordStore, StoreError } from '#storage';
import { type RecordedLayout, type RecordedSettings, recordedSettingsOf, revised } from './changes';
import { format2Layout, formerPlacement, refusalOfFormat2 } from './earlier-formats';
import {
  type Contents,
  type ControlState,
  FORMAT,
  type GroupLayout,
  NO_RECORD,
  parseJson,
  STORED,
} from './state';

export type ControlSettings = LayoutSettings & Pick<InfluxSettings, 'WRITER_GROUP'>;

/** Gives what is to change, or undefined if nothing is. It may be called more than once. */
export type Change = (
  state: ControlState,
) => Partial<Contents> | undefined | Promise<Partial<Contents> | undefined>;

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

/**
 * The one record that says what a node's data means, and where it lies. Each write adds a whole
 * revision, beside the rollups and beside the minutes, so that it is found when either has moved.
 */
export class ControlRecord {
  readonly group: string;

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
    const { minutes, rollups } = await this.records.buckets();
    let copies = await this.copiesIn([rollups, minutes]);
    if (copies.length === 0) {
      copies = await this.copiesIn(await this.records.formerDefaults()).catch((error: unknown) => {
        if (isMisconfigured(error)) return [];
        throw error;
      });
    }
    const latest = copies.find(isOfThisFormat);
    const state = latest ? this.parse(latest) : await this.inheritPlacement();
    // These are from before the first revision, or from an earlier release's migration since.
    const inherited = copies.filter(({ revision }) => revision > state.revision);
    if (inherited.length === 0) return state;

    const layouts = new Map(state.layouts.map(({ group, layout }) => [group, layout]));
    const home = inherited.some(({ bucket }) => bucket === rollups) ? rollups : inherited[0].bucket;
    const buckets = { minutes: [rollups, minutes].includes(home) ? minutes : home, rollups: home };
    for (const copy of inherited.filter(({ bucket }) => bucket === home).reverse())
      layouts.set(copy.group, format2Layout(copy, buckets) ?? this.refuseUnreadable());
    return {
      ...state,
      layouts: [...layouts].map(([group, layout]) => ({ group, layout })),
      revision: inherited[0].revision,
      inherited: true,
    };
  }

  /**
   * Writes the next revision, and resolves with the record as it then is. InfluxDB has no
   * conditional write, so the revision is read back, and made again if another writer's came first.
   */
  async update(change: Change): Promise<ControlState> {
    let state = await this.read();
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const changed = await change(state);
      if (!changed) return state;
      const next = { ...state, ...changed, revision: state.revision + 1, stamp: randomUUID() };
      await this.write(next, await this.bucketsOf(state));
      state = await this.read();
      if (state.stamp === next.stamp) return state;
    }
    const problem = `InfluxDB at ${this.records.url} does not give back what was written to ${this.records.measurement}. Stop whatever else writes to it`;
    throw new StoreError({ kind: 'unavailable', detail: problem });
  }

  /**
   * Copies the record to the present in each InfluxDB bucket that has no recent copy. A copy keeps
   * its revision, so it never undoes a later one. Call this every few minutes, since retention can
   * be as short as an hour.
   */
  async renew(state: ControlState): Promise<void> {
    if (state.revision === 0 || state.inherited) return;
    const { minutes, rollups } = await this.records.buckets();
    for (const bucket of new Set([rollups, minutes])) {
      // A record that is kept for ever is renewed too, since its retention may be shortened later.
      const keptSeconds = 60 * ((await this.records.keepMinutes(bucket)) ?? Infinity);
      const seconds = Math.min(DAY_SECONDS, keptSeconds / COPIES_PER_RETENTION);
      const recent = await this.records.read(bucket, ['revision'], seconds);
      if (recent.every(({ fields }) => Number(fields.revision) < state.revision))
        await this.write(state, [bucket]);
    }
  }

  /** The InfluxDB buckets of these settings, the rollups' first, and those that a record names. */
  async bucketsOf({ layouts }: Contents): Promise<string[]> {
    const all = [await this.records.buckets(), ...layouts.map(({ layout }) => layout.buckets)];
    return [...new Set(all.flatMap(({ minutes, rollups }) => [rollups, minutes]))];
  }

  private async write(state: ControlState, buckets: readonly string[]): Promise<void> {
    const { revision, stamp, layouts, placement, notes } = state;
    const { rollups: home } = await this.records.buckets();
    // Each group's series gets a copy, since a worker of format 2 looks only at its own.
    const groups: readonly GroupLayout[] =
      layouts.length > 0
        ? layouts
        : [{ group: this.group, layout: revised([], await this.wanted(), 'complete') }];
    for (const bucket of buckets) {
      const control = JSON.stringify({ format: FORMAT, bucket, stamp, layouts, placement, notes });
      for (const { group, layout } of groups) {
        const fields = { revision, control, layout: refusalOfFormat2(layout) };
        // The copy beside the rollups is the one that counts. Another bucket may be full, or gone.
        const stored = await this.records.append(bucket, group, fields).catch((error: unknown) => {
          if (bucket === home || !isMisconfigured(error)) throw error;
        });
        if (stored || bucket !== home) continue;
        const detail = `InfluxDB at ${this.records.url} takes no more series, and ${this.records.measurement} needs one. Raise max-series-per-database in its [data] settings, or delete a device`;
        throw new StoreError({ kind: 'misconfigured', detail });
      }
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
    const { stamp, placement, notes } = stored;
    const layouts = stored.layouts.map(({ group, layout }) => ({
      group,
      layout: renamed(layout, stored.bucket, bucket),
    }));
    return { layouts, placement, notes, revision, stamp, inherited: false };
  }

  private async inheritPlacement(): Promise<ControlState> {
    const placement = formerPlacement(await this.records.readFormerPlacements());
    return placement ? { ...NO_RECORD, placement, inherited: true } : NO_RECORD;
  }

  private refuseUnreadable(): never {
    const problem = `InfluxDB at ${this.records.url} holds a record in ${this.records.measurement} that this release cannot read. Use the release that wrote it`;
    throw new SluiceError('bad-settings', problem);
  }
}
