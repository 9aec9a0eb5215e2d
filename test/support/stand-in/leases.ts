import type { Entry } from './backlog';
import type { Stream } from './stream';

export const TICK_MS = 50;

interface Lease {
  /** Undefined after a unary pull. */
  readonly stream: Stream | undefined;
  tick: number;
}

/** Leases grouped by the tick in which they lapse, so that nothing scans them all. */
export class Leases {
  readonly all = new Map<Entry, Lease>();
  private readonly byTick = new Map<number, Set<Entry>>();
  private sweptTick = Math.floor(performance.now() / TICK_MS);

  grant(entry: Entry, stream: Stream | undefined, durationMs: number): void {
    this.end(entry);
    this.all.set(entry, { stream, tick: 0 });
    stream?.hold(entry);
    this.extend(entry, durationMs);
  }

  extend(entry: Entry, durationMs: number): void {
    const lease = this.all.get(entry);
    if (!lease) return;
    this.byTick.get(lease.tick)?.delete(entry);
    lease.tick = Math.floor((performance.now() + durationMs) / TICK_MS) + 1;
    this.byTick.set(lease.tick, (this.byTick.get(lease.tick) ?? new Set<Entry>()).add(entry));
  }

  end(entry: Entry): void {
    const lease = this.all.get(entry);
    if (!lease) return;
    this.all.delete(entry);
    this.byTick.get(lease.tick)?.delete(entry);
    lease.stream?.release(entry);
  }

  /** The entries whose time has run out since the last call. */
  due(): Entry[] {
    const due = [];
    for (const now = Math.floor(performance.now() / TICK_MS); this.sweptTick < now;) {
      for (const entry of this.byTick.get(++this.sweptTick) ?? []) due.push(entry);
      this.byTick.delete(this.sweptTick);
    }
    return due;
  }
}
