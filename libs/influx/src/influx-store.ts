import { randomBytes } from 'node:crypto';
import { type Clock, type Log, systemClock } from '#common';
import { type InfluxSettings, layoutOf, type LayoutSettings } from '#config';
import {
  hasComputedTiers,
  type JournalPoints,
  type Layout,
  MS_PER_MINUTE,
  resolutionOf,
  type Rows,
  seriesKey,
  tiersOf,
  type Tier,
} from '#readings';
import {
  type End,
  hasValues,
  type RecentMarks,
  type Slice,
  type Span,
  type Store,
  StoreError,
  type WriteVerdict,
} from '#storage';
import { probeRead, targetsOf } from './admin/access';
import { InfluxClient } from './http/client';
import { compareWithStored, type Comparison, typeOf } from './admin/comparison';
import { acceptsEmptyWrite, messageOf, type WriteFault, writeFaultOf } from './http/errors';
import { Horizon } from './retention/horizon';
import type { Identity } from './http/identity';
import { literal, qualified } from './http/influxql';
import { readJournalSpans } from './read/journal';
import { escapeMeasurement, lineEncoder } from './write/lines';
import { type InfluxNode, measurementOf } from './http/node';
import { learnKeepMinutes, readPolicy, shardStart } from './retention/policy';
import { readEnds, readSpans } from './read/reads';
import type { ResultSeries } from './http/results';
import { fieldTypes } from './read/schema';
import { type Target, targetOf } from './http/target';

/** The writer group of a repair. It sees the marks of every group, and every group sees its own. */
export const EVERY_GROUP = '*';

export interface InfluxStoreOptions {
  readonly clock?: Clock;
  /** Is warned when this host's clock and the server's differ. */
  readonly log?: Log;
  /** Takes the place of `WRITER_GROUP`. */
  readonly group?: string;
}

/** The `Store` of one InfluxDB server. It sends nothing until a method is called. */
export class InfluxStore implements Store, InfluxNode {
  readonly client: InfluxClient;
  readonly layout: Layout;
  readonly group: string;
  private readonly writer = randomBytes(8).toString('hex');
  private readonly tiers: Record<
    string,
    {
      readonly target: Target;
      readonly horizon: Horizon;
      readonly encode: ReturnType<typeof lineEncoder>;
    }
  > = {};

  constructor(
    url: string,
    settings: InfluxSettings & LayoutSettings,
    { clock = systemClock, log, group = settings.WRITER_GROUP }: InfluxStoreOptions = {},
  ) {
    this.client = new InfluxClient(url, settings, clock, log);
    this.layout = layoutOf(settings);
    this.group = group;
    const bucketAt = (target: Target): { target: Target; horizon: Horizon } => ({
      target,
      horizon: new Horizon(
        clock,
        () => this.nowMs(),
        () => learnKeepMinutes(this, target),
      ),
    });
    const minutes = bucketAt(targetOf(settings.INFLUXDB_BUCKET));
    const rollupBucket = settings.INFLUXDB_ROLLUP_BUCKET;
    const rollups = rollupBucket
      ? bucketAt(targetOf(rollupBucket, 'INFLUXDB_ROLLUP_BUCKET'))
      : minutes;
    for (const tier of [...tiersOf(this.layout), 'events' as const]) {
      const encode = lineEncoder(resolutionOf(this.layout, tier));
      // Events are kept as long as the rollups that they cast doubt on.
      this.tiers[tier] = { ...(tier === 0 || tier === 'journal' ? minutes : rollups), encode };
    }
  }

  nowMs(): number {
    return this.client.nowMs();
  }

  targetOf(tier: Tier): Target {
    return this.tiers[tier].target;
  }

  async write(tier: Tier, slices: readonly Slice[]): Promise<WriteVerdict> {
    const { target, encode } = this.tiers[tier];
    const { bytes, count } = encode(slices);
    if (count === 0) return { kind: 'stored' };
    try {
      const reply = await this.client.write(target, bytes, tier === 'journal' ? 'ns' : 's');
      if (reply.status === 204) return { kind: 'stored' };
      if (reply.status === 413) return { kind: 'too-large' };
      const oneSeries = slices.every(({ run }) => run.series.key === slices[0].run.series.key);
      const writeFault = writeFaultOf(reply, { lines: count, oneSeries });
      if (!writeFault) return this.client.errorOf(reply, target).failure;
      return await this.verdictOf(tier, slices, writeFault);
    } catch (error) {
      if (error instanceof StoreError) return error.failure;
      return { kind: 'unavailable', detail: this.client.forLog(String(error)) };
    }
  }

  read(tier: Exclude<Tier, 'journal'>, spans: readonly Span[]): Promise<Rows[]> {
    return readSpans(this, tier, spans);
  }

  readJournal(spans: readonly Span[]): Promise<JournalPoints[]> {
    return readJournalSpans(this, spans);
  }

  readEnds(
    tier: number,
    field: number,
    end: End,
    count: number,
    spans: readonly Span[],
  ): Promise<Rows[]> {
    return readEnds(this, tier, field, end, count, spans);
  }

  horizon(tier: Tier): Promise<number> {
    return this.tiers[tier].horizon.minute();
  }

  async raiseMark(count: number): Promise<void> {
    const refused = await this.writeMark(count);
    if (refused) throw refused;
  }

  /**
   * Makes the series of this writer's marks, with a count of 0, which disturbs no other writer.
   * Resolves with the problem if InfluxDB refuses it, since nothing could then be rolled up.
   */
  async reserveMark(): Promise<string | undefined> {
    return (await this.writeMark(0))?.message;
  }

  async readMarks(seconds: number): Promise<RecentMarks> {
    const target = this.targetOf(0);
    const recent = `FROM ${qualified(target, this.layout.marksMeasurement)} WHERE time > now() - ${Math.ceil(seconds)}s`;
    const groups = [this.group, EVERY_GROUP].map((group) => `"group"=${literal(group)}`);
    const inGroup = this.group === EVERY_GROUP ? '' : ` AND (${groups.join(' OR ')})`;
    const [others, own] = await this.client.query(target, [
      `SELECT max("count") ${recent} AND "writer"!=${literal(this.writer)}${inGroup} GROUP BY "writer"`,
      `SELECT "count" ${recent} AND "writer"=${literal(this.writer)} LIMIT 1`,
    ]);
    const countOf = ({ values }: ResultSeries): number => Number(values?.[0][1]);
    return {
      others: new Map(others.map((series) => [series.tags?.writer ?? '', countOf(series)])),
      oldestOwn: own.map(countOf).at(0),
    };
  }

  /** Asks the server each time, so it also shows that the server is up. */
  identify(): Promise<Identity> {
    return this.client.identify();
  }

  /** Resolves if the credentials work and the InfluxDB buckets exist. It stores nothing. */
  async checkAccess(): Promise<void> {
    for (const target of targetsOf(this)) {
      const reply = await this.client.write(target, '');
      if (!acceptsEmptyWrite(reply)) throw this.client.errorOf(reply, target);
      if (hasComputedTiers(this.layout)) await probeRead(this, target);
    }
  }

  compareWithStored(): Promise<Comparison> {
    return compareWithStored(this);
  }

  close(): void {
    this.client.close();
  }

  /** Resolves with an error if InfluxDB refuses the mark itself, and rejects on any other. */
  private async writeMark(count: number): Promise<StoreError | undefined> {
    const { marksMeasurement } = this.layout;
    const tags = seriesKey({ group: this.group, writer: this.writer });
    const line = `${escapeMeasurement(marksMeasurement)},${tags} count=${count}i`;
    const reply = await this.client.write(this.targetOf(0), line, 'ns');
    if (reply.status === 204) return undefined;
    const writeFault = writeFaultOf(reply, { lines: 1, oneSeries: true });
    if (!writeFault) throw this.client.errorOf(reply, this.targetOf(0));
    const detail = `refused a mark in ${marksMeasurement}: ${messageOf(reply)}`;
    const { reason, detail: advice } = writeFault.fault;
    const remedy = reason === 'series-limit' ? advice : 'Choose another MEASUREMENT_PREFIX';
    return this.client.error({ kind: 'misconfigured', detail: `${detail}. ${remedy}` });
  }

  private async verdictOf(
    tier: Tier,
    slices: readonly Slice[],
    { fault: { reason, detail }, all, expired, conflict }: WriteFault,
  ): Promise<WriteVerdict> {
    const { columns } = resolutionOf(this.layout, tier);
    const fault = { reason, detail: this.client.forLog(detail) };
    const sent = minutesSent(slices, columns.length);
    if (expired && all) this.tiers[tier].horizon.refused(sent.newest);
    const column = columns.findIndex(({ name }) => name === conflict?.field);
    try {
      const blocked =
        column >= 0 && (conflict?.everywhere || (await this.isBlocked(tier, column, sent.oldest)));
      return { kind: 'refused', fault, all, ...(blocked && { blockedColumn: column }) };
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      // The settings may be at fault, so the points are retried and not dead-lettered. Only a
      // read timed out, so there is no late write to wait for.
      const { kind } = error.failure;
      return {
        ...error.failure,
        kind: kind === 'timed-out' ? 'overloaded' : kind,
        detail: `${fault.detail}. The stored types could not be read: ${error.message}`,
      };
    }
  }

  /** Whether a type conflict in this column will also refuse the points still to come. */
  private async isBlocked(tier: Tier, index: number, oldestMinute: number): Promise<boolean> {
    const column = resolutionOf(this.layout, tier).columns[index];
    const types = (await fieldTypes(measurementOf(this, tier))).get(column.name);
    if (!types?.includes(typeOf(column))) return true;
    const policy = await readPolicy(this.client, this.targetOf(tier));
    return oldestMinute >= shardStart(policy, Math.floor(this.nowMs() / MS_PER_MINUTE));
  }
}

function minutesSent(slices: readonly Slice[], width: number): { oldest: number; newest: number } {
  let oldest = Infinity;
  let newest = -Infinity;
  for (const { run, from, to } of slices) {
    for (let row = from; row < to; row++) {
      if (!hasValues(run, row, width)) continue;
      oldest = Math.min(oldest, run.minutes[row]);
      newest = Math.max(newest, run.minutes[row]);
    }
  }
  return { oldest, newest };
}
