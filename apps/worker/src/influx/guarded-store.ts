import { type Clock, type Log, ThrottledLog } from '#common';
import { type Settings, SettingsError } from '#config';
import {
  claimLayout,
  InfluxStore,
  LAYOUT_TRUSTED_MS,
  layoutProblems,
  type LayoutRecord,
  LayoutRecords,
  PauseWatch,
  type RecordedSettings,
  recordedSettingsOf,
} from '#influx';
import { hasComputedTiers } from '#readings';
import { type Slice, StoreError, type WriteVerdict } from '#storage';

/** Retention is at least an hour, and a record is copied four times within it. */
const RENEWAL_CHECK_MS = 300_000;

/**
 * A node's store that rolls nothing up against the layout record. A migration cannot see an idle
 * worker, so the worker looks at the record itself before it raises a mark. It also holds its writes
 * while `sluice delete` asks for that.
 */
export class GuardedStore extends InfluxStore {
  private readonly records = new LayoutRecords(this);
  private readonly wanted: RecordedSettings;
  private readonly throttledLog: ThrottledLog;
  private readonly pauses: PauseWatch;
  private trustedUntilMs = -Infinity;
  private renewAtMs = -Infinity;

  constructor(
    url: string,
    private readonly settings: Settings,
    private readonly context: {
      readonly clock: Clock;
      readonly log: Log;
      readonly onFatal: (error: SettingsError) => void;
    },
  ) {
    super(url, settings, context);
    this.wanted = recordedSettingsOf(settings);
    this.pauses = new PauseWatch(this, context.clock);
    this.throttledLog = new ThrottledLog(context.log, context.clock);
  }

  /** Records the settings, or throws a `SettingsError` if stored data does not allow them. */
  async claimLayout(): Promise<void> {
    const { problems = [], notices = [] } =
      (await this.unlessDenied(claimLayout(this, this.settings))) ?? {};
    if (problems.length > 0) throw new SettingsError(problems);
    for (const notice of notices) this.context.log.warn({ url: this.client.url }, notice);
  }

  /** If the look fails, the write makes it again and reports that. */
  whenWritable(): Promise<void> {
    return this.pauses.whenWritable().catch(() => undefined);
  }

  override write(tier: number, slices: readonly Slice[]): Promise<WriteVerdict> {
    return this.pauses.betweenPauses(() => super.write(tier, slices));
  }

  override async raiseMark(count: number): Promise<void> {
    const nowMs = this.context.clock.monotonicMs();
    if (nowMs >= this.trustedUntilMs) {
      await this.follow(this.records.read(this.settings.WRITER_GROUP));
      this.trustedUntilMs = nowMs + LAYOUT_TRUSTED_MS;
    }
    await super.raiseMark(count);
  }

  /** Stops the worker if the record has changed, and now and then keeps it from expiring. */
  async watchLayout(): Promise<void> {
    const nowMs = this.context.clock.monotonicMs();
    const { WRITER_GROUP: group } = this.settings;
    if (nowMs < this.renewAtMs) return this.follow(this.records.read(group));
    this.renewAtMs = nowMs + RENEWAL_CHECK_MS;
    return this.follow(this.records.renew(group));
  }

  private async follow(reading: Promise<LayoutRecord | undefined>): Promise<void> {
    const record = await this.unlessDenied(reading);
    const problems = record ? layoutProblems(this, record.layout, this.wanted, ['nothing']) : [];
    if (problems.length === 0) return;
    this.context.onFatal(new SettingsError(problems));
    // The messages in hand stay unacked, so a worker with the right settings gets them again.
    throw new StoreError({ kind: 'misconfigured', detail: problems[0] });
  }

  /** An account that may not use the record goes on without it, as does one that needs no query. */
  private async unlessDenied<T>(request: Promise<T>): Promise<T | undefined> {
    try {
      return await request;
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      if (error.failure.kind !== 'misconfigured' && hasComputedTiers(this.layout)) throw error;
      const problem = `${this.records.measurement} cannot be used, so a change of settings would go unnoticed: ${error.message}`;
      this.throttledLog.warn('layout', {}, problem);
      return undefined;
    }
  }
}
