import { type Clock, type Log, ThrottledLog, waitAtMost } from '#common';
import { fromRowValue, type Layout, MS_PER_MINUTE, tagsOf } from '#readings';
import type { Slice, Store } from '#storage';
import type { SluiceOptions, StoredRollup } from '../config/options';

function rollupsOf(layout: Layout, tier: number, slices: readonly Slice[]): StoredRollup[] {
  const { measurement, name: interval, columns } = layout.resolutions[tier];
  return slices.flatMap(({ run, from, to }) => {
    const { [layout.deviceTag]: deviceId, ...tags } = tagsOf(run.series.key);
    return run.minutes.slice(from, to).flatMap((minute, index) => {
      const fields = columns.flatMap((column, at) => {
        const value = fromRowValue(column, run.values[(from + index) * columns.length + at]);
        return value === null ? [] : [[column.name, value] as const];
      });
      if (fields.length === 0) return [];
      const time = new Date(minute * MS_PER_MINUTE);
      return { measurement, interval, deviceId, tags, time, fields: Object.fromEntries(fields) };
    });
  });
}

/** Tells the application's `onStored` of the rollups that InfluxDB confirms. */
export class StoredRollups {
  private readonly calls = new Set<Promise<unknown>>();
  private readonly throttledLog: ThrottledLog;

  constructor(
    private readonly onStored: NonNullable<SluiceOptions['onStored']>,
    private readonly layout: Layout,
    private readonly log: Log,
    private readonly clock: Clock,
  ) {
    this.throttledLog = new ThrottledLog(log, clock);
  }

  /** The call is made before the write resolves, so a crash before it leaves the messages unacked. */
  watch(store: Store): Store {
    const write: Store['write'] = async (tier, slices) => {
      const verdict = await store.write(tier, slices);
      if (typeof tier === 'number' && tier > 0 && verdict.kind === 'stored')
        this.tell(rollupsOf(this.layout, tier, slices));
      return verdict;
    };
    return new Proxy(store, {
      get: (target, key): unknown => (key === 'write' ? write : Reflect.get(target, key)),
    });
  }

  /** Waits for the calls that are under way, but no longer than this. */
  async finish(timeoutMs: number): Promise<void> {
    await waitAtMost(this.clock, timeoutMs, Promise.all(this.calls));
    if (this.calls.size > 0) {
      this.log.warn({ calls: this.calls.size }, 'Out of time to wait for onStored');
    }
  }

  private tell(rollups: StoredRollup[]): void {
    if (rollups.length === 0) return;
    const call: Promise<unknown> = new Promise((resolve) => resolve(this.onStored(rollups)))
      .catch((err: unknown) => {
        const problem =
          'onStored failed, and is not called again for these rollups; they are stored';
        this.throttledLog.warn('onStored', { err }, problem);
      })
      .finally(() => this.calls.delete(call));
    this.calls.add(call);
  }
}
