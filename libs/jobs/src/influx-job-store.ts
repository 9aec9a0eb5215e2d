import { unescape } from 'node:querystring';
import {
  escapeMeasurement,
  type InfluxStore,
  measurementIn,
  prefixOf,
  recordsOf,
  type Target,
} from '#influx';
import { UNNAMED_JOB } from '#pipeline';
import type { JobReport, JobStore } from './report';

/** A job is known for longer than Pub/Sub can keep its messages, which is 31 days. */
const KNOWN_MINUTES = 35 * 1440;
/** InfluxDB 3 refuses a query over more than 432 files, and makes one every ten minutes. */
const KNOWN_MINUTES_ON_3 = 70 * 60;

/** A tag cannot be empty, and no id is encoded as this. */
const UNNAMED_TAG = '%unnamed';

/** The servers differ on escapes in a tag, so whatever would need one is percent-encoded. */
const tagOf = (id: string): string =>
  id === UNNAMED_JOB ? UNNAMED_TAG : id.replace(/[%,= \\\p{Cc}]/gu, encodeURIComponent);

const idOf = (tag: string): string => (tag === UNNAMED_TAG ? UNNAMED_JOB : unescape(tag));

/** `<prefix>_jobs` on one node. No point is ever rewritten, since not every server allows for that. */
export class InfluxJobStore implements JobStore {
  private readonly measurement: string;
  private readonly target: Target;

  constructor(private readonly store: InfluxStore) {
    const { resolutions } = store.layout;
    this.measurement = `${prefixOf(store)}_jobs`;
    // The reports lie beside the rollups, which are kept at least as long as the minutes.
    this.target = store.targetOf(Math.min(1, resolutions.length - 1));
  }

  nowMs(): number {
    return this.store.nowMs();
  }

  async read(minutes?: number): Promise<JobReport[]> {
    const { store, target, measurement } = this;
    store.client.checkWelcome();
    minutes ??= (await store.identify()).flavour === '3' ? KNOWN_MINUTES_ON_3 : KNOWN_MINUTES;
    const [result] = await store.client.query(target, [
      `SELECT * FROM ${measurementIn(target, measurement)} WHERE time > now() - ${minutes}m GROUP BY "job","reporter" ORDER BY time DESC LIMIT 1`,
    ]);
    return result.flatMap((series) =>
      recordsOf([series]).map((row) => ({
        id: idOf(series.tags?.job ?? UNNAMED_TAG),
        reporter: series.tags?.reporter ?? '',
        atMs: Number(row.time) * 1000,
        messagesStored: Number(row.messages_stored),
        pointsStored: Number(row.points_stored),
        deadLetters: Number(row.dead_letters),
        messagesCancelled: Number(row.messages_cancelled),
        messagesTotal: Number(row.messages_total),
        messagesHeld: Number(row.messages_held),
        messagesUnderWay: Number(row.messages_under_way),
        messagesPerSecond: Number(row.messages_per_second),
        cancelled: row.cancelled === true,
      })),
    );
  }

  async write(reports: readonly JobReport[]): Promise<void> {
    const { store, target, measurement } = this;
    store.client.checkWelcome();
    const lines = reports.map((report) => {
      const fields = [
        `messages_stored=${report.messagesStored}i`,
        `points_stored=${report.pointsStored}i`,
        `dead_letters=${report.deadLetters}i`,
        `messages_cancelled=${report.messagesCancelled}i`,
        `messages_total=${report.messagesTotal}i`,
        `messages_held=${report.messagesHeld}i`,
        `messages_under_way=${report.messagesUnderWay}`,
        `messages_per_second=${report.messagesPerSecond}`,
        `cancelled=${String(report.cancelled)}`,
      ];
      return `${escapeMeasurement(measurement)},job=${tagOf(report.id)},reporter=${report.reporter} ${fields.join()}`;
    });
    const reply = await store.client.write(target, lines.join('\n'), 'ns');
    if (reply.status !== 204) throw store.client.errorOf(reply, target);
  }
}
