import type { Tier } from '#readings';
import { z } from 'zod';
import { jsonIn } from '../http/errors';
import type { InfluxStore } from '../influx-store';
import { measurementIn } from '../read/influxql';
import { RevisedRecord, type Revision } from '../revised-record';
import { prefixOf } from '../read/schema';
import type { RecordedLayout } from './changes';

/** A worker may roll up for this long after it has read the record, so a migration waits as long. */
export const LAYOUT_TRUSTED_MS = 2000;

/** What one `WRITER_GROUP` has recorded on one node. */
export interface LayoutRecord {
  readonly group: string;
  readonly revision: number;
  readonly layout: RecordedLayout;
}

const LAYOUT: z.ZodType<RecordedLayout> = z.object({
  fields: z.array(z.string()),
  tiers: z.array(z.object({ name: z.string(), measurement: z.string() })).min(1),
  deviceTag: z.string(),
  samplesField: z.string(),
  zone: z.string(),
  journal: z.string(),
  timestampMarks: z.string(),
  registerGap: z.string(),
  state: z.enum(['complete', 'partial', 'migrating', 'mixed']),
  formerFields: z.array(z.string()),
  formerMeasurements: z.array(z.string()),
});

/** The layout records of one node. Every method rejects only with a `StoreError`. */
export class LayoutRecords {
  readonly measurement: string;
  /** The records lie beside the rollups, which are kept at least as long as the minutes. */
  private readonly tier: Tier;

  constructor(readonly store: InfluxStore) {
    this.measurement = `${prefixOf(store)}_layout`;
    this.tier = Math.min(1, store.layout.resolutions.length - 1);
  }

  async read(group: string): Promise<LayoutRecord | undefined> {
    return this.parse(group, await this.recordOf(group).read());
  }

  /** Reads a record, and keeps it from expiring. */
  async renew(group: string): Promise<LayoutRecord | undefined> {
    return this.parse(group, await this.recordOf(group).renew());
  }

  async readAll(): Promise<LayoutRecord[]> {
    const target = this.store.targetOf(this.tier);
    const [result] = await this.store.client.query(target, [
      `SELECT last("revision") FROM ${measurementIn(target, this.measurement)} GROUP BY "group"`,
    ]);
    const records = await Promise.all(result.map(({ tags }) => this.read(tags?.group ?? '')));
    return records.filter((record) => record !== undefined);
  }

  /** Writes the revision after `previous`. Another writer's may win, so read it back. */
  write(group: string, layout: RecordedLayout, previous?: LayoutRecord): Promise<void> {
    const number = (previous?.revision ?? 0) + 1;
    return this.recordOf(group).write({ number, fields: { layout: JSON.stringify(layout) } });
  }

  private recordOf(group: string): RevisedRecord {
    const { store, tier, measurement } = this;
    return new RevisedRecord(store, { tier, measurement, tags: { group } });
  }

  private parse(group: string, revision: Revision | undefined): LayoutRecord | undefined {
    if (!revision) return undefined;
    const { data: layout } = LAYOUT.safeParse(jsonIn(revision.fields.layout));
    if (layout) return { group, revision: revision.number, layout };
    throw this.store.client.error({
      kind: 'misconfigured',
      detail: `holds a record in ${this.measurement} that this version cannot read. Use the version that wrote it, or drop that measurement`,
    });
  }
}

/** Gives a node the records of another whose devices it takes, unless it has its own. */
export async function carryLayoutRecords(from: InfluxStore, to: InfluxStore): Promise<void> {
  const target = new LayoutRecords(to);
  for (const { group, layout } of await new LayoutRecords(from).readAll()) {
    if (!(await target.read(group))) await target.write(group, layout);
  }
}
