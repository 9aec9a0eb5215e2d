import { type Log, SluiceError, ThrottledLog } from '#common';
import { layoutOf, SettingsError } from '#config';
import { hasComputedTiers, type Tier } from '#readings';
import {
  isMisconfigured,
  type RecentMarks,
  type Slice,
  type Store,
  StoreError,
  type WriteVerdict,
} from '#storage';
import { claimLayout, layoutProblems } from '../layout/agreement';
import { type NamedRecord, placementProblem, type ShardList } from '../layout/placement';
import { layoutOfGroup, NO_RECORD } from '../record/state';
import { HoldWatch } from './hold-watch';

/** A worker looks at the record this often, even if it has nothing to write. */
const IDLE_LOOK_MS = 30_000;
/** Retention is at least an hour, and the record is copied four times within it. */
const RENEWAL_CHECK_MS = 300_000;

export interface GuardContext {
  readonly settings: ShardList;
  readonly log: Log;
  /** Is told when the record no longer allows this worker's settings. */
  readonly onFatal: (error: SluiceError) => void;
}

/** A worker's store, which writes nothing during a hold or against the node's control record. */
export class GuardedStore implements Store {
  private readonly watch: HoldWatch;
  private readonly throttledLog: ThrottledLog;
  private readonly needsQueries: boolean;
  private state = NO_RECORD;
  private refusal: string | undefined;
  private holdsReported = 0;
  private renewAtMs = -Infinity;
  private lookAtMs = -Infinity;

  constructor(
    private readonly node: NamedRecord & { readonly store: Store },
    private readonly context: GuardContext,
  ) {
    const { control } = node;
    this.needsQueries = hasComputedTiers(layoutOf(control.settings));
    this.throttledLog = new ThrottledLog(context.log, control.clock);
    this.watch = new HoldWatch(control, this.needsQueries, () => this.follow());
  }

  get meaningFrom(): number {
    return layoutOfGroup(this.state, this.node.control.group)?.meaningFrom ?? -Infinity;
  }

  get bookingFrom(): number {
    return layoutOfGroup(this.state, this.node.control.group)?.bookingFrom ?? -Infinity;
  }

  /** Records the settings, or throws a `SettingsError` if stored data does not allow them. */
  async claim(): Promise<void> {
    const { control } = this.node;
    const agreement = await this.unlessDenied(claimLayout(control));
    if (!agreement) return;
    if (agreement.problems.length > 0) throw new SettingsError(agreement.problems);
    this.state = agreement.state;
    for (const notice of agreement.notices)
      this.context.log.warn({ url: control.records.url }, notice);
  }

  /** Looks at the record, and keeps it from expiring, when either is due. Call it often. */
  async keepUp(): Promise<void> {
    const { control } = this.node;
    const nowMs = control.clock.monotonicMs();
    if (nowMs < this.lookAtMs) return;
    this.lookAtMs = nowMs + IDLE_LOOK_MS;
    await this.unlessDenied(this.watch.look());
    if (nowMs < this.renewAtMs) return;
    this.renewAtMs = nowMs + RENEWAL_CHECK_MS;
    await this.unlessDenied(control.renew(this.state));
  }

  /** If the look fails, the write makes it again and reports that. */
  whenWritable(): Promise<void> {
    return this.watch.whenWritable().catch(() => undefined);
  }

  write(tier: Tier, slices: readonly Slice[]): Promise<WriteVerdict> {
    return this.watch.betweenHolds(() =>
      // The messages in hand stay unacked, so a worker with the right settings gets them again.
      this.refusal === undefined
        ? this.node.store.write(tier, slices)
        : Promise.resolve({ kind: 'misconfigured', detail: this.refusal }),
    );
  }

  /** A hold counts as another writer's mark, since stored data may have changed under it. */
  async readMarks(seconds: number): Promise<RecentMarks> {
    const { holdsSeen } = this.watch;
    const marks = await this.node.store.readMarks(seconds);
    if (holdsSeen === this.holdsReported) return marks;
    this.holdsReported = holdsSeen;
    return { ...marks, others: new Map(marks.others).set('hold', holdsSeen) };
  }

  readonly read: Store['read'] = (...args) => this.node.store.read(...args);
  readonly readJournal: Store['readJournal'] = (spans) => this.node.store.readJournal(spans);
  readonly readEnds: Store['readEnds'] = (...args) => this.node.store.readEnds(...args);
  readonly horizon: Store['horizon'] = (tier) => this.node.store.horizon(tier);
  readonly nowMs: Store['nowMs'] = () => this.node.store.nowMs();
  readonly raiseMark: Store['raiseMark'] = (count) => this.node.store.raiseMark(count);

  /** Reads the record again, and stops the worker if it no longer allows its settings. */
  private async follow(): Promise<void> {
    const { control } = this.node;
    try {
      this.state = await control.read();
      const { placement } = this.state;
      const layout = layoutOfGroup(this.state, control.group);
      const problems = layout
        ? layoutProblems(control.records.url, layout, await control.wanted(), ['nothing'])
        : [];
      const misplaced =
        placement.state !== 'none' && placementProblem(this.node, placement, this.context.settings);
      if (misplaced) problems.push(misplaced);
      if (problems.length > 0) throw new SettingsError(problems);
      // Another group's claim, made at the same moment, may have won over this one's.
      if (!layout && this.needsQueries) await this.claim();
    } catch (error) {
      if (!(error instanceof SluiceError) || error.code !== 'bad-settings') throw error;
      this.refusal = error.message;
      this.context.onFatal(error);
    }
  }

  /** An account that may not use the record goes on without it, as does one that needs no query. */
  private async unlessDenied<T>(request: Promise<T>): Promise<T | undefined> {
    try {
      return await request;
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      if (!isMisconfigured(error) && this.needsQueries) throw error;
      const problem = `${this.node.control.records.measurement} cannot be used, so a change of settings would go unnoticed: ${error.message}`;
      this.throttledLog.warn('record', {}, problem);
      return undefined;
    }
  }
}
