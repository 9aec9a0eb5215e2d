import { sleep, systemClock } from '#common';
import { findOtherFunctions } from '../functions/other-function';
import { widened } from '../scan/range';
import type { Row } from '../scan/rows';
import { type Piece, readPiece, readPieces } from '../scan/series';
import type { ShardReader } from '../scan/shard-reader';
import {
  type Finding,
  isAboutWindow,
  isRepairable,
  type WindowFinding,
  windowKey,
} from './findings';
import { Inspector } from './inspector';
import type { VerifyJob } from './job';
import { deleteStatement, holdBesideOffEdge, type Stamp } from './off-edge';
import { Repairer } from './repairer';

/** This many findings may wait for their second read while the scan goes on. */
const MOST_WAITING = 50_000;

const same = (a?: Row, b?: Row): boolean => a?.join() === b?.join();

/**
 * Verifies one shard, a batch of devices and a day at a time. A worker may be about to roll up a
 * window that differs, so each is read again later, and reported only if nothing in it has changed.
 */
export class Verifier {
  private readonly inspector: Inspector;
  private readonly repairer: Repairer | undefined;
  private readonly waiting: { findings: readonly Finding[]; dueAtMs: number }[] = [];
  private waitingFindings = 0;

  constructor(
    private readonly reader: ShardReader,
    private readonly job: VerifyJob,
  ) {
    this.inspector = new Inspector(reader, job.settings);
    this.repairer = job.repair ? new Repairer(reader, job.settings) : undefined;
  }

  async verify(): Promise<void> {
    const { range, summary, signal, onProgress } = this.job;
    const tiers = this.reader.tiersWithJournal;
    for await (const deviceIds of this.reader.deviceBatches(this.job)) {
      for await (const piece of readPieces(this.reader, deviceIds, range, { tiers })) {
        signal?.throwIfAborted();
        await this.visit(deviceIds, piece);
        const share = (piece.to - range.from) / (range.to - range.from);
        onProgress(summary.counts.devices + deviceIds.length * share);
      }
      summary.counts.devices += deviceIds.length;
    }
    summary.counts.misplacedDevices += this.reader.misplaced;
    while (this.waiting.length > 0) await this.confirmOldest();
  }

  private async visit(deviceIds: readonly string[], piece: Piece): Promise<void> {
    const { settings, summary } = this.job;
    const findings = await this.inspector.inspect(deviceIds, piece, summary.counts);
    await this.questionSettings(piece, findings.filter(isAboutWindow));
    if (findings.length > 0) {
      const waitMs = findings.some(isAboutWindow) ? 2 * settings.ROLLUP_FLUSH_INTERVAL_MS : 0;
      this.waiting.push({ findings, dueAtMs: systemClock.monotonicMs() + waitMs });
      this.waitingFindings += findings.length;
    }
    const isDue = (): boolean =>
      (this.waiting.at(0)?.dueAtMs ?? Infinity) <= systemClock.monotonicMs();
    while (this.waitingFindings > MOST_WAITING || isDue()) await this.confirmOldest();
  }

  /** Looks for signs that the rollups were made under other settings, which hold up a repair. */
  private async questionSettings(piece: Piece, findings: readonly WindowFinding[]): Promise<void> {
    const wrong = findings.filter(({ kind }) => kind === 'wrong-values');
    const keys = new Set(wrong.map(({ series }) => series.key));
    const series = piece.series.filter((stored) => keys.has(stored.series.key));
    const others = await findOtherFunctions(this.reader, { ...piece, series });
    for (const [field, functions] of others) this.job.summary.otherFunctions.set(field, functions);
    await this.noteOffEdge(await holdBesideOffEdge(this.reader, piece, findings));
  }

  private async noteOffEdge(stamps: readonly Stamp[]): Promise<void> {
    const { summary, only } = this.job;
    // Under a wrong TIME_ZONE every series has the same stamps.
    for (const stamp of new Map(stamps.map((one) => [`${one.tier} ${one.minute}`, one])).values()) {
      summary.offEdge.set(await deleteStatement(this.reader, stamp, only), stamp);
    }
  }

  private async confirmOldest(): Promise<void> {
    const { summary, signal, onFindings } = this.job;
    const [{ findings, dueAtMs }] = this.waiting.splice(0, 1);
    this.waitingFindings -= findings.length;
    await sleep(systemClock, Math.max(0, dueAtMs - systemClock.monotonicMs()), signal);

    const suspects = findings.filter(isAboutWindow);
    const second = await this.readAgain(suspects);
    const confirmed = suspects.filter((first) => {
      const again = second.get(windowKey(first));
      if (!again) return false;
      const still = same(first.expected, again.expected) && same(first.stored, again.stored);
      if (!still) summary.counts.changingWindows++;
      return still;
    });
    // One function serves every device, so missing rollups would be built with the wrong one too.
    if (summary.otherFunctions.size > 0 && !this.job.trustFunctions) {
      for (const finding of confirmed.filter(isRepairable)) finding.held = 'other-function';
    }
    await this.repair(confirmed);
    await this.noteOffEdge(confirmed.filter(({ kind }) => kind === 'off-edge'));
    const reported = [...confirmed, ...findings.filter((finding) => !isAboutWindow(finding))];
    for (const finding of reported) summary.add(finding);
    await onFindings(reported, this.reader.shard);
  }

  /** A window counts as repaired only once it has been read back. */
  private async repair(findings: readonly WindowFinding[]): Promise<void> {
    const repairable = findings.filter(isRepairable);
    if (!this.repairer || repairable.length === 0) return;
    await this.repairer.repair(repairable);
    const left = await this.readAgain(findings);
    for (const finding of findings) {
      const again = left.get(windowKey(finding));
      // New minutes since the repair are their writer's to roll up.
      const overtaken = isRepairable(finding) && !same(finding.expected, again?.expected);
      finding.repaired = !again || (overtaken && finding.failure === undefined);
      if (finding.repaired || !isRepairable(finding)) continue;
      finding.failure ??=
        again?.kind === 'no-minutes'
          ? 'it still has a field that none of its minutes has'
          : 'it still differs: a window under it is closed or refused, or another program writes it';
    }
  }

  private async readAgain(findings: readonly WindowFinding[]): Promise<Map<string, WindowFinding>> {
    if (findings.length === 0) return new Map();
    const deviceIds = [...new Set(findings.map(({ series }) => series.deviceId))];
    const from = findings.reduce((least, { minute }) => Math.min(least, minute), Infinity);
    const to = findings.reduce((most, { minute }) => Math.max(most, minute + 1), -Infinity);
    const piece = await readPiece(
      this.reader,
      deviceIds,
      widened({ from, to }, this.reader.coarsest),
      this.reader.tiersWithJournal,
    );
    const again = (await this.inspector.inspect(deviceIds, piece)).filter(isAboutWindow);
    return new Map(again.map((finding) => [windowKey(finding), finding]));
  }
}
