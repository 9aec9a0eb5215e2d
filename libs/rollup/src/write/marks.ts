import type { Connection, Store } from '#storage';

/** A mark is stamped a while before it can be read, so each check reaches this much further back. */
const OVERLAP_SECONDS = 300;
/** After this long without a check, marks may have expired unseen. */
const LONGEST_UNCHECKED_MS = 3_600_000;

/**
 * A mark is a counter in InfluxDB that a writer raises before it rolls up. The marks tell a writer
 * whether InfluxDB may hold something other than what its cache says.
 *
 * The count is odd while the writer stores events. If it is killed then, the count stays odd, which
 * tells the others that events may have been stored after they last read them.
 */
export class Marks {
  private count = 0;
  private others: ReadonlyMap<string, number> = new Map();
  /** The count of this writer's latest mark at the previous check, if it had one. */
  private previousOwn: number | undefined;
  private previousCheck: { monotonicMs: number; wallMs: number } | undefined;

  constructor(
    private readonly store: Store,
    private readonly connection: Connection,
  ) {}

  /** How many other writers the last check saw. */
  get otherWriters(): number {
    return this.others.size;
  }

  raise(): Promise<void> {
    return this.raiseTo(this.count + (isOdd(this.count) ? 1 : 2));
  }

  /** Announces that events are being written, does that, and announces that they have been. */
  async whileWritingEvents<T>(write: () => Promise<T>): Promise<T> {
    await this.raiseTo(this.count + (isOdd(this.count) ? 2 : 1));
    const result = await write();
    await this.raise();
    return result;
  }

  /** Whether anything but this writer may have changed the stored data since the previous check. */
  checkForChanges(): Promise<boolean> {
    return this.connection.retry('marks', async () => {
      const { clock } = this.connection;
      const now = { monotonicMs: clock.monotonicMs(), wallMs: clock.wallMs() };
      const last = this.previousCheck ?? now;
      // The monotonic clock stands still while a VM is suspended; the wall clock can be set back.
      const sinceMs = Math.max(now.monotonicMs - last.monotonicMs, now.wallMs - last.wallMs);
      const seconds = Math.ceil(Math.min(sinceMs, LONGEST_UNCHECKED_MS) / 1000) + OVERLAP_SECONDS;
      const { others, oldestOwn } = await this.store.readMarks(seconds);
      const raised = [...others].some(([writer, count]) => count > (this.others.get(writer) ?? 0));
      // If the previous mark is gone, the database may have been dropped and made again.
      const gone = (oldestOwn ?? Infinity) > (this.previousOwn ?? Infinity);
      const wasWritingEvents = [...this.others.values()].some(isOdd);
      this.others = others;
      this.previousOwn = this.count > 0 ? this.count : oldestOwn;
      this.previousCheck = now;
      return raised || gone || wasWritingEvents || sinceMs > LONGEST_UNCHECKED_MS;
    });
  }

  private raiseTo(count: number): Promise<void> {
    this.count = count;
    return this.connection.retry('marks', () => this.store.raiseMark(count));
  }
}

const isOdd = (count: number): boolean => count % 2 === 1;
