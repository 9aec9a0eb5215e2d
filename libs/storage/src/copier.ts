// A copy takes points as they are stored, not as the settings describe them. Fields that have left
// USAGE_FIELDS, and what other programs added, would otherwise be lost.
import { InputError } from '#common';
import { MS_PER_MINUTE } from '#readings';
import type { AdminStore, FieldTypes, Measurement, PointSelection, RawPoint } from './admin-store';

const POINTS_PER_WRITE = 5000;
/** A point this close to the end of its retention could expire between its read and its write. */
const EXPIRY_MARGIN_MINUTES = 2;

/** A measurement on one node. */
export interface Location {
  readonly admin: AdminStore;
  readonly measurement: Measurement;
}

export interface CopyOptions {
  /** True if the source's values are the newer ones. Otherwise they only fill gaps. */
  readonly overwrite: boolean;
  /** Only counts the points. */
  readonly dryRun?: boolean;
  /** Makes a request that reads some series, when the read rate allows it. */
  readonly paced: <T>(series: number, request: () => Promise<T>) => Promise<T>;
  /** Resolves with how many of the points may be written now. */
  readonly permit: (points: number) => Promise<number>;
}

export interface Copied {
  /** The devices that have points. A tsi1 index goes on listing a device that was deleted. */
  readonly deviceIds: string[];
  /** Points that the source holds for them. */
  points: number;
  /** Points that were written. */
  copied: number;
  /** Points for which the destination has other values, which stay. */
  kept: number;
}

/** Copies one measurement to another. It writes only what differs, and reads every write back. */
export class Copier {
  private types: FieldTypes | undefined;

  constructor(
    private readonly from: Location,
    private readonly to: Location,
    private readonly options: CopyOptions,
  ) {}

  /** Resolves once the destination holds every value that the source has of some devices. */
  async copy(deviceIds: readonly string[]): Promise<Copied> {
    const { from, options } = this;
    const types = (this.types ??= await this.readTypes());
    // The source shows expired points for a while, but the destination could refuse them.
    const horizon = Math.min(await this.horizonOf(from), await this.horizonOf(this.to));
    const selection = { deviceIds, from: horizon + EXPIRY_MARGIN_MINUTES, to: Infinity };
    const result = { points: 0, copied: 0, kept: 0 };
    let valuesRead = 0;
    for await (const page of options.dryRun ? [] : this.pages(from, selection)) {
      const { due, kept } = await this.compare(page, deviceIds);
      result.points += page.length;
      result.copied += due.length;
      result.kept += kept;
      for (const { fields } of page) valuesRead += fields.size;
      if (due.length === 0) continue;
      await this.write(types, due);
      await this.checkIsStored(page, deviceIds);
    }

    const counts = await options.paced(deviceIds.length, () =>
      from.admin.count(from.measurement, selection),
    );
    const values = counts.reduce((sum, count) => sum + count.values, 0);
    if (options.dryRun) result.points = counts.reduce((sum, count) => sum + count.points, 0);
    else if (values !== valuesRead) {
      throw new InputError(
        `InfluxDB counts ${values} values in ${from.measurement.name} where ${valuesRead} were read. Stop whatever writes to it`,
      );
    }
    return { ...result, deviceIds: [...new Set(counts.map(({ series }) => series.deviceId))] };
  }

  private async readTypes(): Promise<FieldTypes> {
    const { admin, measurement } = this.from;
    const types = await this.options.paced(0, () => admin.fieldTypes(measurement));
    for (const [name, found] of types) {
      // A query casts one type to the other, and does not say which points it did that to.
      if (new Set(found).size === 1) continue;
      throw new InputError(
        `InfluxDB has the field ${JSON.stringify(name)} of ${measurement.name} as ${found.join(' and ')} in different periods, so a copy could not keep its types. Rewrite it as one type first`,
      );
    }
    return types;
  }

  private async horizonOf({ admin, measurement }: Location): Promise<number> {
    const kept = await this.options.paced(0, () => admin.keepMinutes(measurement.bucket));
    return Math.ceil(admin.nowMs() / MS_PER_MINUTE - (kept ?? Infinity));
  }

  private async *pages(
    { admin, measurement }: Location,
    selection: PointSelection,
  ): AsyncGenerator<RawPoint[]> {
    for (let afterNs: bigint | undefined; ;) {
      const page = await this.options.paced(selection.deviceIds.length, () =>
        admin.page(measurement, selection, afterNs),
      );
      if (page.length === 0) return;
      yield page;
      afterNs = page.reduce((last, { timeNs }) => (timeNs > last ? timeNs : last), page[0].timeNs);
    }
  }

  /** Gives the fields that must be written, and the number of points that differ and are left so. */
  private async compare(
    page: readonly RawPoint[],
    deviceIds: readonly string[],
  ): Promise<{ due: RawPoint[]; kept: number }> {
    const minutes = page.map(({ timeNs }) => Number(timeNs / 60_000_000_000n));
    const from = minutes.reduce((a, b) => Math.min(a, b)) - 1;
    const to = minutes.reduce((a, b) => Math.max(a, b)) + 1;
    const held = new Map<string, RawPoint['fields']>();
    for await (const points of this.pages(this.to, { deviceIds, from, to })) {
      for (const point of points) held.set(identityOf(point), point.fields);
    }
    const due: RawPoint[] = [];
    let kept = 0;
    for (const point of page) {
      const there = held.get(identityOf(point));
      const differing = [...point.fields].filter(([name, value]) => there?.get(name) !== value);
      const fields = differing.filter(([name]) => this.options.overwrite || !there?.has(name));
      if (fields.length > 0) due.push({ ...point, fields: new Map(fields) });
      if (fields.length < differing.length) kept++;
    }
    return { due, kept };
  }

  private async write(types: FieldTypes, points: readonly RawPoint[]): Promise<void> {
    const { admin, measurement } = this.to;
    for (let at = 0; at < points.length;) {
      const granted = await this.options.permit(Math.min(POINTS_PER_WRITE, points.length - at));
      const some = points.slice(at, (at += granted));
      await this.options.paced(0, () => admin.writePoints(measurement, types, some));
    }
  }

  private async checkIsStored(page: RawPoint[], deviceIds: readonly string[]): Promise<void> {
    const missing = (await this.compare(page, deviceIds)).due.at(0);
    if (!missing) return;
    const time = new Date(Number(missing.timeNs / 1_000_000n)).toISOString();
    throw new InputError(
      `InfluxDB took ${this.to.measurement.name},${missing.key} at ${time}, but does not give it back`,
    );
  }
}

const identityOf = ({ key, timeNs }: RawPoint): string => `${key} ${String(timeNs)}`;
