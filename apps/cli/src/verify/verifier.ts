import { sleep, systemClock } from '#common';
import { MINUTES_PER_DAY } from '#readings';
import { type Range, widened } from '../walk/range';
import { inBatches, type Walker } from '../walk/walker';
import {
  type Finding,
  isAboutWindow,
  isRepairable,
  type WindowFinding,
  windowKey,
} from './findings';
import type { Inspector } from './inspector';
import type { Repairer } from './repairer';
import type { Report } from './report';

/** Findings that may wait for their second read while the walk goes on. */
const MOST_WAITING = 50_000;

export interface VerifierOptions {
  readonly walker: Walker;
  readonly inspector: Inspector;
  readonly repairer: Repairer | undefined;
  readonly report: Report;
  /** How long a worker is given to roll up the minutes that the first read saw. */
  readonly secondReadAfterMs: number;
  /** Stops the walk between pieces, never in mid-repair. */
  readonly signal: AbortSignal;
}

interface Waiting {
  readonly findings: readonly Finding[];
  readonly dueAtMs: number;
}

const same = (a?: readonly number[], b?: readonly number[]): boolean => a?.join() === b?.join();

/** Walks one shard: a batch of devices at a time, and each batch a day at a time. */
export class Verifier {
  private readonly waiting: Waiting[] = [];
  private waitingFindings = 0;

  constructor(private readonly options: VerifierOptions) {}

  async verify(range: Range, only: readonly string[] | undefined): Promise<void> {
    const { walker, inspector, report } = this.options;
    const tiers = [...inspector.windows.keys()];
    const cut = { windows: inspector.windows[tiers.length - 1], pieceMinutes: MINUTES_PER_DAY };
    for await (const deviceIds of inBatches(walker.devices(tiers, only))) {
      await walker.eachPiece({ tiers, deviceIds }, range, cut, async (piece) => {
        const found = await this.visit(deviceIds, piece);
        report.advance((deviceIds.length * (piece.to - range.from)) / (range.to - range.from));
        return found;
      });
      report.totals.devices += deviceIds.length;
    }
    report.totals.misplacedDevices += walker.misplaced;
    while (this.waiting.length > 0) await this.settleOldest();
  }

  private async visit(deviceIds: readonly string[], piece: Range): Promise<boolean> {
    const { inspector, report, secondReadAfterMs, signal } = this.options;
    signal.throwIfAborted();
    const inspection = await inspector.inspect(deviceIds, piece);
    const { findings, windows, expired, rows } = inspection;
    report.note(await inspector.misfits(inspection, piece));
    report.totals.points += rows;
    report.totals.windows += windows;
    report.totals.expiredWindows += expired;
    if (findings.length > 0) {
      const waitMs = findings.some(isAboutWindow) ? secondReadAfterMs : 0;
      this.waiting.push({ findings, dueAtMs: systemClock.monotonicMs() + waitMs });
      this.waitingFindings += findings.length;
    }
    while (
      this.waitingFindings > MOST_WAITING ||
      (this.waiting.at(0)?.dueAtMs ?? Infinity) <= systemClock.monotonicMs()
    ) {
      await this.settleOldest();
    }
    return rows > 0;
  }

  private async settleOldest(): Promise<void> {
    const { report, signal, walker } = this.options;
    const [{ findings, dueAtMs }] = this.waiting.splice(0, 1);
    this.waitingFindings -= findings.length;
    await sleep(systemClock, Math.max(0, dueAtMs - systemClock.monotonicMs()), signal);

    const suspects = findings.filter(isAboutWindow);
    const second = await this.readAgain(suspects);
    const confirmed = suspects.filter((first) => {
      const again = second.get(windowKey(first));
      if (!again) return false;
      const still = same(first.expected, again.expected) && same(first.stored, again.stored);
      if (!still) report.totals.changingWindows++;
      return still;
    });
    // One function serves every device, so missing rollups would be built with the wrong one too.
    if (report.doubtsFunctions) {
      for (const finding of confirmed.filter(isRepairable)) finding.held = 'other-function';
    }
    await this.repair(confirmed);
    const others = findings.filter((finding) => !isAboutWindow(finding));
    await report.add([...confirmed, ...others], walker.shard);
  }

  /** A window counts as repaired only once it has been read back. */
  private async repair(findings: readonly WindowFinding[]): Promise<void> {
    const { repairer } = this.options;
    const repairable = findings.filter(isRepairable);
    if (!repairer || repairable.length === 0) return;
    await repairer.repair(repairable);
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
    const { inspector } = this.options;
    const deviceIds = [...new Set(findings.map(({ series }) => series.deviceId))];
    const from = findings.reduce((least, { minute }) => Math.min(least, minute), Infinity);
    const to = findings.reduce((most, { minute }) => Math.max(most, minute + 1), -Infinity);
    const range = widened({ from, to }, inspector.windows[inspector.windows.length - 1]);
    const again = (await inspector.inspect(deviceIds, range)).findings.filter(isAboutWindow);
    return new Map(again.map((finding) => [windowKey(finding), finding]));
  }
}
