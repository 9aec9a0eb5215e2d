import type { Connection, Store } from '#storage';

/** A mark can be stamped a while before it can be read, so looks overlap by this much. */
const OVERLAP_SECONDS = 300;
const STALE_LOOK_MS = 3_600_000;

/** This process's counter among those of the other writers, which tells when to doubt the cache. */
export class Marks {
  private count = 0;
  private others = new Map<string, number>();
  private lastLook: { monotonicMs: number; wallMs: number } | undefined;

  constructor(
    private readonly store: Store,
    private readonly connection: Connection,
  ) {}

  /** How many other writers the last look saw. */
  get otherWriters(): number {
    return this.others.size;
  }

  async raise(): Promise<void> {
    const count = ++this.count;
    await this.connection.retry('marks', () => this.store.raiseMark(count));
  }

  /** Tells whether another writer may have written since the previous look. */
  look(): Promise<boolean> {
    return this.connection.retry('marks', async () => {
      const { clock } = this.connection;
      const now = { monotonicMs: clock.monotonicMs(), wallMs: clock.wallMs() };
      const last = this.lastLook ?? now;
      // The monotonic clock stands still while a VM is suspended; the wall clock can be set back.
      const sinceMs = Math.max(now.monotonicMs - last.monotonicMs, now.wallMs - last.wallMs);
      const seconds = Math.ceil(Math.min(sinceMs, STALE_LOOK_MS) / 1000) + OVERLAP_SECONDS;
      const others = await this.store.look(seconds);
      const moved = [...others].some(([writer, count]) => count > (this.others.get(writer) ?? 0));
      this.others = others;
      this.lastLook = now;
      return moved || sinceMs > STALE_LOOK_MS;
    });
  }
}
