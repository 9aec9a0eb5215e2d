import { randomInt } from 'node:crypto';
import { unescape } from 'node:querystring';
import { z } from 'zod/v3';
import { MS_PER_MINUTE, quoteText, seriesKey } from '#readings';
import type { JobReport, JobStore } from '#storage';
import { jsonIn, writeFaultOf } from './http/errors';
import { recordsOf, type ResultSeries } from './http/results';
import type { Target } from './http/target';
import type { InfluxStore } from './influx-store';
import { qualified } from './http/influxql';
import { prefixOf } from './read/schema';
import { signalsMeasurement } from './records';
import { escapeMeasurement } from './write/lines';

/** A job is known for longer than Pub/Sub can keep its messages, which is 31 days. */
const KNOWN_MINUTES = 35 * 1440;
/** InfluxDB 3 refuses a query over more than 432 files, and makes one every ten minutes. */
const KNOWN_MINUTES_ON_3 = 70 * 60;
/** A point is rewritten for this long. Then a new one is begun, so that the job does not expire. */
const POINT_MINUTES = 30;
const NS_PER_MS = 1_000_000n;

const REPORT: z.ZodType<JobReport> = z.object({
  id: z.string(),
  reporter: z.string(),
  atMs: z.number(),
  activeAtMs: z.number(),
  messagesStored: z.number(),
  pointsStored: z.number(),
  deadLetters: z.number(),
  messagesCancelled: z.number(),
  messagesTotal: z.number(),
  messagesHeld: z.number(),
  pointsInSpillway: z.number(),
  cancelled: z.boolean(),
  touched: z
    .object({ from: z.number(), to: z.number(), deviceIds: z.array(z.string()).optional() })
    .optional(),
  outlook: z
    .object({ state: z.enum(['running', 'queued', 'paused']), seconds: z.number().nullable() })
    .optional(),
});

/** Release 0.1.0 kept a series for each job and reporter, with the id percent-encoded in a tag. */
function formerReportsOf(series: ResultSeries): JobReport[] {
  const { job = '%unnamed', reporter = '' } = series.tags ?? {};
  return recordsOf([series]).map((row) => ({
    id: job === '%unnamed' ? '' : unescape(job),
    reporter,
    atMs: Number(row.time) * 1000,
    activeAtMs: Number(row.time) * 1000,
    messagesStored: Number(row.messages_stored),
    pointsStored: Number(row.points_stored),
    deadLetters: Number(row.dead_letters),
    messagesCancelled: Number(row.messages_cancelled),
    messagesTotal: Number(row.messages_total),
    messagesHeld: Number(row.messages_held),
    pointsInSpillway: 0,
    cancelled: row.cancelled === true,
  }));
}

/**
 * Keeps the reports on one node, as JSON in a series of `<prefix>_layout`. Every worker has made one
 * of those, so a job can be reported and cancelled even when InfluxDB refuses new series.
 *
 * Each reporter keeps rewriting one point for each of its jobs, so a read brings few points however
 * often they are reported. The point's time is all that tells it from the others.
 */
export class InfluxJobStore implements JobStore {
  private readonly target: Target;
  private group: string;
  /** The time of the point that is being rewritten, by reporter and job, the oldest first. */
  private readonly timesNs = new Map<string, bigint>();
  private lastTimeNs = 0n;

  constructor(private readonly store: InfluxStore) {
    this.group = store.group;
    // The reports lie beside the rollups, which are kept at least as long as the minutes.
    this.target = store.targetOf(Math.min(1, store.layout.resolutions.length - 1));
  }

  nowMs(): number {
    return this.store.nowMs();
  }

  async read(minutes?: number): Promise<JobReport[]> {
    const { store, target } = this;
    store.client.checkWelcome();
    const select = `SELECT "job_report" FROM ${qualified(target, await signalsMeasurement(store))}`;
    if (minutes !== undefined) {
      const sinceMs = Math.floor(this.nowMs() - minutes * MS_PER_MINUTE);
      const [recent] = await store.client.query(target, [
        `${select} WHERE time > now() - ${POINT_MINUTES + minutes + 1}m AND "job_report_ms" > ${sinceMs}`,
      ]);
      return this.reportsIn(recent);
    }
    const knownMinutes =
      (await store.client.flavour()) === '3' ? KNOWN_MINUTES_ON_3 : KNOWN_MINUTES;
    const known = `time > now() - ${knownMinutes}m`;
    const [all, former] = await store.client.query(target, [
      `${select} WHERE ${known}`,
      `SELECT * FROM ${qualified(target, `${prefixOf(store)}_jobs`)} WHERE ${known} GROUP BY "job","reporter" ORDER BY time DESC LIMIT 1`,
    ]);
    return [...former.flatMap(formerReportsOf), ...this.reportsIn(all)];
  }

  async write(reports: readonly JobReport[]): Promise<void> {
    const { client } = this.store;
    client.checkWelcome();
    // InfluxDB 3 may keep either version of a point that is written twice.
    if ((await client.flavour()) === '3') this.timesNs.clear();
    const measurement = await signalsMeasurement(this.store);
    try {
      let reply = await client.write(this.target, this.linesOf(measurement, reports), 'ns');
      const refusal = writeFaultOf(reply, { lines: reports.length, oneSeries: true });
      if (refusal?.fault.reason === 'series-limit' && (await this.joinExistingGroup())) {
        reply = await client.write(this.target, this.linesOf(measurement, reports), 'ns');
      }
      if (reply.status !== 204) throw client.errorOf(reply, this.target);
    } catch (error) {
      // A failed write may yet land, and must not replace a later report.
      this.timesNs.clear();
      throw error;
    }
  }

  private reportsIn(result: readonly ResultSeries[]): JobReport[] {
    return recordsOf(result).map((row) => {
      const { data: report } = REPORT.safeParse(jsonIn(String(row.job_report)));
      if (report) return report;
      throw this.store.client.error({
        kind: 'misconfigured',
        detail: `holds a report on a job in ${prefixOf(this.store)}_layout that this version cannot read. Use the version that wrote it`,
      });
    });
  }

  /** A command may be run with a `WRITER_GROUP` that no worker has, and so with no series. */
  private async joinExistingGroup(): Promise<boolean> {
    const [result] = await this.store.client.query(this.target, [
      `SELECT * FROM ${qualified(this.target, await signalsMeasurement(this.store))} GROUP BY "group" LIMIT 1`,
    ]);
    const group = result.at(0)?.tags?.group;
    if (group) this.group = group;
    return Boolean(group);
  }

  private linesOf(measurement: string, reports: readonly JobReport[]): string {
    const nowNs = BigInt(Math.floor(this.nowMs())) * NS_PER_MS;
    const oldestNs = nowNs - BigInt(POINT_MINUTES * MS_PER_MINUTE) * NS_PER_MS;
    for (const [key, timeNs] of this.timesNs) {
      if (timeNs > oldestNs) break;
      this.timesNs.delete(key);
    }
    const series = `${escapeMeasurement(measurement)},${seriesKey({ group: this.group })}`;
    const lines = reports.map((report) => {
      const key = `${report.reporter} ${report.id}`;
      const timeNs = this.timesNs.get(key) ?? this.newTime(nowNs);
      this.timesNs.set(key, timeNs);
      const text = quoteText(JSON.stringify(report));
      return `${series} job_report=${text},job_report_ms=${Math.floor(report.atMs)}i ${timeNs}`;
    });
    return lines.join('\n');
  }

  /**
   * Other writers' times differ by a random part. It lies in the last few seconds, because InfluxDB
   * can be set to refuse points from the future.
   */
  private newTime(nowNs: bigint): bigint {
    const timeNs = nowNs - BigInt(randomInt(2e9, 4e9));
    this.lastTimeNs = timeNs > this.lastTimeNs ? timeNs : this.lastTimeNs + 1n;
    return this.lastTimeNs;
  }
}
