import { isDeepStrictEqual } from 'node:util';
import { sleep, systemClock } from '#common';
import {
  type Event,
  seriesOf,
  type TwoSeries,
  eventsOf,
  Screened,
  findOtherFunctions,
  widened,
  type Piece,
  readPiece,
  readPieces,
  devicesOf,
  type ShardReader,
} from '#usage';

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

/**
 * Verifies one shard, a batch of devices and a day at a time. A worker may be about to roll up a
 * window that differs, so each is read again later, and reported only if nothing in it has changed.
 */
export class Verifier {
  private readonly inspector: Inspector;
  private readonly repairer: Repairer | undefined;
  private readonly waiting: { findings: readonly WindowFinding[]; dueAtMs: number }[] = [];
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
      const screened = new Screened();
      const pairs: TwoSeries[] = [];
      for await (const piece of readPieces(this.reader, deviceIds, range, { tiers })) {
        signal?.throwIfAborted();
        pairs.push(...(await this.visit(deviceIds, piece)));
        screened.addPiece(this.reader, piece);
        const share = (piece.to - range.from) / (range.to - range.from);
        onProgress(summary.counts.devices + deviceIds.length * share);
      }
      await this.reportEvents(deviceIds, screened, pairs);
      summary.counts.devices += deviceIds.length;
    }
    summary.counts.misplacedDevices += this.reader.misplaced;
    while (this.waiting.length > 0) await this.confirmOldest();
  }

  /** Returns the pairs of series that share minutes, which can be judged only over the whole range. */
  private async visit(deviceIds: readonly string[], piece: Piece): Promise<TwoSeries[]> {
    const { settings, summary } = this.job;
    const all = await this.inspector.inspect(deviceIds, piece, summary.counts);
    const findings = all.filter(isAboutWindow);
    await this.questionSettings(piece, findings);
    await this.repairer?.storeHints(piece);
    if (findings.length > 0) {
      const waitMs = 2 * settings.ROLLUP_FLUSH_INTERVAL_MS;
      this.waiting.push({ findings, dueAtMs: systemClock.monotonicMs() + waitMs });
      this.waitingFindings += findings.length;
    }
    const isDue = (): boolean =>
      (this.waiting.at(0)?.dueAtMs ?? Infinity) <= systemClock.monotonicMs();
    while (this.waitingFindings > MOST_WAITING || isDue()) await this.confirmOldest();
    return all.filter((finding) => finding.kind === 'two-series');
  }

  /** Lists what `export --totals` warns of. A pair of series is listed day by day, as it was found. */
  private async reportEvents(
    deviceIds: readonly string[],
    screened: Screened,
    pairs: readonly TwoSeries[],
  ): Promise<void> {
    const { reader } = this;
    const { range, settings } = this.job;
    const horizons = (await reader.horizons()).map((horizon) => horizon ?? -Infinity);
    const rules = { horizons, declaredTags: settings.TAG_KEYS };
    const { events } = await eventsOf({ reader, deviceIds, range }, rules, screened);
    const pairKey = (event: Event): string =>
      `${event.kind} ${seriesOf(event)
        .map(({ key }) => key)
        .sort()
        .join('\n')}`;
    const [doubled, listed] = [events, pairs].map((some) => new Set(some.map(pairKey)));
    for (const pair of pairs) pair.doubled ||= doubled.has(pairKey(pair));
    const others = events.filter((event) => !listed.has(pairKey(event)));
    await this.report([...pairs, ...others]);
  }

  private async report(findings: readonly Finding[]): Promise<void> {
    for (const finding of findings) this.job.summary.add(finding);
    await this.job.onFindings(findings, this.reader.shard);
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
    const { summary, signal } = this.job;
    const [{ findings: suspects, dueAtMs }] = this.waiting.splice(0, 1);
    this.waitingFindings -= suspects.length;
    await sleep(systemClock, Math.max(0, dueAtMs - systemClock.monotonicMs()), signal);

    const second = await this.readAgain(suspects);
    const confirmed = suspects.filter((first) => {
      const again = second.get(windowKey(first));
      if (!again) return false;
      const still =
        isDeepStrictEqual(first.expected, again.expected) &&
        isDeepStrictEqual(first.stored, again.stored);
      if (!still) summary.counts.changingWindows++;
      return still;
    });
    // One function serves every device, so missing rollups would be built with the wrong one too.
    if (summary.otherFunctions.size > 0 && !this.job.trustFunctions) {
      for (const finding of confirmed.filter(isRepairable)) finding.held = 'other-function';
    }
    await this.repair(confirmed);
    await this.noteOffEdge(confirmed.filter(({ kind }) => kind === 'off-edge'));
    await this.report(confirmed);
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
      const overtaken =
        isRepairable(finding) && !isDeepStrictEqual(finding.expected, again?.expected);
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
    const deviceIds = devicesOf(findings);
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
