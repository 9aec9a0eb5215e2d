import { sleep } from '#common';
import { isMisconfigured, StoreError, type WriteVerdict } from '#storage';
import type { ControlRecord } from '../record/control-record';
import { HOLD_LAPSE_MS, holdsIn, OPEN_WRITES_MS, TRUSTED_MS } from './signals';

/** A busy worker looks again this soon, beside its writes, so that a distant server delays none. */
const LOOK_AHEAD_MS = 1000;
const POLL_MS = 250;

/** A look that timed out slows the rate, but unlike a write it leaves nothing that may still land. */
function verdictOf(error: unknown): WriteVerdict {
  if (!(error instanceof StoreError))
    return { kind: 'unavailable', detail: (error as Error).message };
  const { failure } = error;
  return failure.kind === 'timed-out' ? { ...failure, kind: 'overloaded' } : failure;
}

/** A worker's side of a hold. One query shows it both the holds and any new revision of the record. */
export class HoldWatch {
  /** It rises with each look that finds a hold begun, going on or ended. */
  holdsSeen = 0;
  /** When the last look that was answered was begun, by both of this host's clocks. */
  private looked: { monotonicMs: number; wallMs: number };
  /** When the last look that found no hold was begun. */
  private clearAtMs = -Infinity;
  private readonly newestAtMs = { hold: -Infinity, revision: -Infinity };
  private waiting: Promise<void> | undefined;
  private held = false;
  private wasAnswered = false;

  /**
   * If the worker `needsQueries`, a look that fails holds its writes from the start. `onRevision` is
   * called when the record has been written, and the look rejects if it does.
   */
  constructor(
    private readonly control: ControlRecord,
    private readonly needsQueries: boolean,
    private readonly onRevision: () => Promise<void>,
  ) {
    this.looked = { monotonicMs: control.clock.monotonicMs(), wallMs: control.clock.wallMs() };
  }

  /** Makes a write between holds. One that was slow enough to meet a hold counts as failed. */
  async betweenHolds(write: () => Promise<WriteVerdict>): Promise<WriteVerdict> {
    try {
      await this.whenWritable();
    } catch (error) {
      return verdictOf(error);
    }
    const { clearAtMs, holdsSeen } = this;
    const verdict = await write();
    const tookMs = this.control.clock.monotonicMs() - clearAtMs;
    if (verdict.kind !== 'stored' || tookMs < TRUSTED_MS + OPEN_WRITES_MS) return verdict;
    const metNone = await this.lookBeforeWrite().then(
      () => this.holdsSeen === holdsSeen,
      () => false,
    );
    if (metNone) return verdict;
    return { kind: 'unavailable', detail: 'A slow write may have met a delete, so it is repeated' };
  }

  /** Resolves when a write may start. It rejects with a `StoreError` if that cannot be told for now. */
  async whenWritable(): Promise<void> {
    const ageMs = this.control.clock.monotonicMs() - this.clearAtMs;
    if (ageMs < LOOK_AHEAD_MS && !this.held) return;
    this.waiting ??= this.waitOut().finally(() => (this.waiting = undefined));
    // A look that fails while no write waits for it is made again by the next write.
    if (ageMs < TRUSTED_MS && !this.held) this.waiting.catch(() => undefined);
    else await this.waiting;
  }

  /** Reads what has been said since the last look, however long ago that was. */
  async look(): Promise<void> {
    const { records, clock } = this.control;
    const asked = { monotonicMs: clock.monotonicMs(), wallMs: clock.wallMs() };
    const lapsedBeforeMs = records.nowMs() - HOLD_LAPSE_MS;
    // The monotonic clock stands still while a VM is suspended, and the wall clock can be set back.
    const { monotonicMs, wallMs } = this.looked;
    const sinceLookMs = Math.max(asked.monotonicMs - monotonicMs, asked.wallMs - wallMs);
    const seconds = (sinceLookMs + HOLD_LAPSE_MS) / 1000;
    const entries = await records.read(records.home, ['hold', 'revision'], seconds);
    this.wasAnswered = true;
    if (asked.monotonicMs < this.looked.monotonicMs) return;

    const holds = holdsIn(entries);
    const holdAtMs = Math.max(this.newestAtMs.hold, ...holds.map(({ atMs }) => atMs));
    const wasHeld = this.held;
    this.held = holds.some(({ on, atMs }) => on && atMs > lapsedBeforeMs);
    if (wasHeld || holdAtMs > this.newestAtMs.hold) this.holdsSeen++;
    this.newestAtMs.hold = holdAtMs;

    const revisedAtMs = entries.findLast(({ fields }) => 'revision' in fields)?.atMs ?? -Infinity;
    if (revisedAtMs > this.newestAtMs.revision) {
      await this.onRevision();
      this.newestAtMs.revision = revisedAtMs;
    }
    this.looked = asked;
  }

  private async waitOut(): Promise<void> {
    const { clock } = this.control;
    for (;;) {
      const askedAtMs = clock.monotonicMs();
      await this.lookBeforeWrite();
      if (!this.held) {
        this.clearAtMs = askedAtMs;
        return;
      }
      await sleep(clock, POLL_MS);
    }
  }

  /**
   * A worker without rollups needs neither the right to read nor a server that answers queries. But
   * where looks have been answered, a passing failure may hide a hold.
   */
  private async lookBeforeWrite(): Promise<void> {
    try {
      if (await this.control.records.canDelete()) await this.look();
    } catch (error) {
      const expectsAnswer = this.needsQueries || this.wasAnswered;
      const cannotLook = error instanceof StoreError && (isMisconfigured(error) || !expectsAnswer);
      if (!cannotLook || this.held) throw error;
    }
  }
}
