import { MS_PER_MINUTE, seriesKey, type Tier } from '#readings';
import type { InfluxStore } from './influx-store';
import { identifier, literal, measurementIn } from './read/influxql';
import { escapeMeasurement } from './write/lines';
import { recordsOf } from './http/results';

const DAY_MINUTES = 1440;

/** Any reader sees a renewal within this time, unless every worker has been stopped for as long. */
const RECENT_MINUTES = 30 * DAY_MINUTES;

/** A record gets this many copies within its retention, so a few failed renewals do no harm. */
const COPIES_PER_RETENTION = 4;

export interface Revision {
  readonly number: number;
  /** `revision`, `time` and the record's tag keys cannot be names of fields. */
  readonly fields: Readonly<Record<string, string>>;
}

export interface RecordAddress {
  /** The record is kept in this tier's InfluxDB bucket. */
  readonly tier: Tier;
  readonly measurement: string;
  /** These tell apart the records that share a measurement. */
  readonly tags?: Readonly<Record<string, string>>;
}

/**
 * A small record that Sluice keeps in InfluxDB. Each write adds a point that holds a whole revision,
 * and the highest revision wins, whatever its time. The server dates each point, so none lies in
 * the future. Retention would drop it in the end, so a running worker renews it with a copy.
 * Every method rejects only with a `StoreError`.
 */
export class RevisedRecord {
  constructor(
    private readonly store: InfluxStore,
    private readonly address: RecordAddress,
  ) {}

  /** Gives the highest revision. Of two with one number, the first that was written wins. */
  async read(): Promise<Revision | undefined> {
    // InfluxDB 3 refuses a query over too many files, so all time is read only as a last resort.
    // The second span is longer, since a late renewal can follow a higher revision by a moment.
    const renewedLately = (await this.copies(RECENT_MINUTES)).length > 0;
    const copies = await this.copies(renewedLately ? 2 * RECENT_MINUTES : undefined);
    return copies.sort((a, b) => b.number - a.number).at(0);
  }

  /** InfluxDB has no conditional write. Read the record back to learn whether this revision won. */
  async write({ number, fields }: Revision): Promise<void> {
    const { tier, measurement, tags = {} } = this.address;
    const series = [escapeMeasurement(measurement), seriesKey(tags)].filter(Boolean).join();
    const texts = Object.entries(fields).map(
      ([name, text]) => `${name.replace(/[,=" ]/g, '\\$&')}="${text.replace(/["\\]/g, '\\$&')}"`,
    );
    const line = `${series} ${[`revision=${number}i`, ...texts].join()}`;
    const target = this.store.targetOf(tier);
    // With a coarser precision, a renewal could land on a higher revision's time and overwrite it.
    const reply = await this.store.client.write(target, line, 'ns');
    if (reply.status !== 204) throw this.store.client.errorOf(reply, target);
  }

  /**
   * Reads the record, and copies it to the present if it has no recent copy. The copy keeps its
   * number, so it never undoes a revision that is written meanwhile. Call this every few minutes:
   * retention can be as short as an hour.
   */
  async renew(): Promise<Revision | undefined> {
    const horizon = await this.store.horizon(this.address.tier);
    const keptMinutes = Math.max(1, this.store.client.nowMs() / MS_PER_MINUTE - horizon);
    // A record that is kept for ever is renewed too, since its retention may be shortened later.
    const recent = await this.copies(Math.min(DAY_MINUTES, keptMinutes / COPIES_PER_RETENTION));
    const latest = await this.read();
    if (latest && !recent.some(({ number }) => number === latest.number)) await this.write(latest);
    return latest;
  }

  /** Gives the points of the last minutes by the server's clock, or of all time, oldest first. */
  private async copies(minutes?: number): Promise<Revision[]> {
    const { tier, measurement, tags = {} } = this.address;
    const target = this.store.targetOf(tier);
    const conditions = [
      minutes === undefined ? 'time >= 0s' : `time > now() - ${Math.ceil(minutes)}m`,
      ...Object.entries(tags).map(([key, value]) => `${identifier(key)}::tag=${literal(value)}`),
    ];
    const [result] = await this.store.client.query(target, [
      `SELECT * FROM ${measurementIn(target, measurement)} WHERE ${conditions.join(' AND ')}`,
    ]);
    return recordsOf(result).flatMap(({ revision, ...cells }) => {
      const texts = Object.entries(cells).filter(
        (cell): cell is [string, string] => typeof cell[1] === 'string' && !(cell[0] in tags),
      );
      return typeof revision === 'number'
        ? [{ number: revision, fields: Object.fromEntries(texts) }]
        : [];
    });
  }
}
