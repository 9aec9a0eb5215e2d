import { isDeepStrictEqual } from 'node:util';
import { sleep, SluiceError } from '#common';
import { firstLayout, layoutChanges, reviseLayouts, whileRepairing } from '#control';
import { type Series, tagsOf } from '#readings';
import { registerFields } from '#registers';
import {
  countIn,
  devicesPerPiece,
  type Finding,
  isRepairable,
  otherFunctionsOf,
  reconciled,
  type Reconciled,
  type Stamp,
} from '#rollup';
import type { Range } from '#storage';
import { type Doubt, doubtsOf, type Scope, widened } from '#usage';
import { checkRollupsAreSafe, recordedRules, type Shard } from '../shard';
import { Writer } from '../writer';
import type { VerifySummary } from './summary';

/** This many findings may wait for their second read while the scan goes on. */
const MOST_WAITING = 50_000;
/** A window that differs again after so many repairs is being written by something else. */
const MOST_REPAIRS = 5;

const keyAt = ({ key }: Series, tier: Finding['tier'], place: number): string =>
  `${tier} ${place} ${key}`;

/** It tells a finding from every other of one shard, and stays the same when it is read again. */
const keyOf = (finding: Finding): string =>
  keyAt(finding.series, finding.tier, finding.tier === 'events' ? finding.place : finding.minute);

/** What is to be verified, and where the results go. The range is of whole coarsest windows. */
export interface VerifyJob extends Scope {
  readonly repair?: boolean;
  /** Repairs go ahead even where another function than `USAGE_FIELDS` explains the rollups. */
  readonly trustFunctions?: boolean;
  /** Stops the scan between pieces, never in the middle of a repair. */
  readonly signal?: AbortSignal;
  readonly summary: VerifySummary;
  readonly onProgress?: (devicesDone: number) => void;
  readonly onFindings?: (findings: readonly (Finding | Doubt)[], shard: string) => Promise<void>;
}

/** Throws if a repair under these settings could spoil what is stored. */
export async function checkMayRepair(shards: readonly Shard[]): Promise<void> {
  checkRollupsAreSafe(shards);
  for (const { meaning, control } of shards.filter((shard) => shard.meaning.problems.length > 0)) {
    // With no record, rollups that only seem to contradict the settings are held one by one.
    const isRecorded = meaning.layouts.length > 0;
    if (
      !isRecorded &&
      layoutChanges(await firstLayout(control), await control.wanted()).length === 0
    )
      continue;
    const problem =
      'Nothing is repaired under settings that do not fit what is stored. Only `sluice migrate` changes those';
    throw new SluiceError('bad-settings', problem);
  }
}

export async function verify(shards: readonly Shard[], job: VerifyJob): Promise<void> {
  if (job.repair) await checkMayRepair(shards);
  for (const { meaning, control, reader } of job.repair ? shards : []) {
    // A register's rollups that have no record would be taken for those of an earlier release.
    const needsRecord = meaning.layouts.length === 0 && registerFields(reader.layout).length > 0;
    if (needsRecord) await reviseLayouts(control, (layout) => layout);
  }
  const work = async (): Promise<void> => {
    for (const shard of shards) await new Verifier(shard, job).verify();
  };
  await (job.repair ? whileRepairing(shards, work) : work());
}

/**
 * Verifies one shard. A worker may be about to roll up a window that differs, so each is read again
 * later, and reported only if nothing in it has changed.
 */
class Verifier {
  private readonly writer: Writer | undefined;
  private readonly waiting: { findings: readonly Finding[]; dueAtMs: number }[] = [];
  /** The tiers and times of the off-edge rollups that have been met. */
  private readonly stamps = new Set<string>();

  constructor(
    private readonly shard: Shard,
    private readonly job: VerifyJob,
  ) {
    this.writer = job.repair ? new Writer(shard, { besideWorkers: true }) : undefined;
  }

  async verify(): Promise<void> {
    const { shard, job } = this;
    const { reader } = shard;
    const { range, summary, signal, onProgress } = job;
    const rules = { ...recordedRules(shard), expectsAgreement: !job.repair };
    for await (const deviceIds of reader.deviceBatches(job, devicesPerPiece(reader.layout))) {
      for await (const piece of reconciled(reader, deviceIds, range, rules)) {
        signal?.throwIfAborted();
        await this.visit(piece.series, piece.range);
        const share = (piece.range.to - range.from) / (range.to - range.from);
        onProgress?.(summary.counts.devices + deviceIds.length * share);
      }
      summary.counts.devices += deviceIds.length;
    }
    summary.counts.misplacedDevices += reader.misplaced;
    while (this.waiting.length > 0) await this.confirmOldest();
    // These come last, since they are read from the events that a repair may just have stored.
    for await (const deviceIds of reader.deviceBatches(job)) await this.reportDoubts(deviceIds);
  }

  private async visit(all: readonly Reconciled[], range: Range): Promise<void> {
    const { reader, settings, meaning, control } = this.shard;
    const { counts, otherFunctions } = this.job.summary;
    for (const one of all) {
      counts.windows += one.judged;
      counts.expiredWindows += one.unknowable.length;
      for (const rows of one.best) counts.points += countIn(rows, range);
      for (const stamp of one.offEdge) await this.addDeleteStatement(stamp);
      if (meaning.recorded) continue;
      for (const guess of otherFunctionsOf(reader.layout, reader.windows, one))
        otherFunctions.set(...guess);
    }
    await this.writer?.write(
      [],
      all.map(({ missingNotes }) => missingNotes),
    );

    const findings = all.flatMap((one) => one.findings);
    const nowMs = control.clock.monotonicMs();
    if (findings.length > 0) {
      this.waiting.push({ findings, dueAtMs: nowMs + 2 * settings.ROLLUP_FLUSH_INTERVAL_MS });
    }
    const count = (): number => this.waiting.reduce((sum, one) => sum + one.findings.length, 0);
    while ((this.waiting.at(0)?.dueAtMs ?? Infinity) <= nowMs || count() > MOST_WAITING) {
      await this.confirmOldest();
    }
  }

  private async addDeleteStatement({ tier, minute }: Stamp): Promise<void> {
    const { reader, admin } = this.shard;
    // Under a wrong TIME_ZONE every series has the same stamps.
    if (this.stamps.has(`${tier} ${minute}`)) return;
    this.stamps.add(`${tier} ${minute}`);
    const keepsFirstInstant = reader.windows[tier].start(minute) === minute;
    const span = { from: minute, to: minute + 1, keepsFirstInstant };
    const request = (): Promise<string> =>
      admin.deleteStatement(admin.measurementOf(tier), span, this.job.only);
    this.job.summary.deleteStatements.add(await reader.paced(0, request));
  }

  private async confirmOldest(): Promise<void> {
    const { summary, signal, trustFunctions, onFindings } = this.job;
    const { clock } = this.shard.control;
    const [{ findings: suspects, dueAtMs }] = this.waiting.splice(0, 1);
    await sleep(clock, Math.max(0, dueAtMs - clock.monotonicMs()), signal);

    const second = await this.readAgain(suspects);
    const confirmed = suspects.filter((first) => {
      const again = second.get(keyOf(first));
      const isSame = isDeepStrictEqual(
        [first.expected, first.stored],
        [again?.expected, again?.stored],
      );
      if (again && !isSame) summary.counts.changingWindows++;
      first.held ??= again?.held;
      return isSame;
    });
    // One function serves every device, so missing rollups would be built with the wrong one too.
    if (summary.otherFunctions.size > 0 && !trustFunctions) {
      for (const finding of confirmed.filter(isRepairable)) finding.held = 'other-function';
    }
    if (this.writer) await this.repair(this.writer, confirmed.filter(isRepairable));
    for (const difference of confirmed) summary.addDifference(difference);
    await onFindings?.(confirmed, this.shard.name);
  }

  /**
   * A write may overwrite a worker's newer rollup, and a worker may build on one that is being
   * replaced. So each window, and each above it, is read back and written again until it is right.
   */
  private async repair(writer: Writer, differences: readonly Finding[]): Promise<void> {
    const { windows } = this.shard.reader;
    const failures = new Map<string, string>();
    let due: readonly Finding[] = differences;
    for (let round = 1; due.length > 0; round++) {
      await writer.write(due);
      const written = new Map(due.map((finding) => [keyOf(finding), finding]));
      for (const [key, { failure }] of written) if (failure) failures.set(key, failure);
      const above = due.flatMap(({ series, tier, minute }) =>
        windows.flatMap((edges, higher) =>
          tier !== 'events' && higher > tier ? keyAt(series, higher, edges.start(minute)) : [],
        ),
      );
      const watched = new Set([...written.keys(), ...above]);
      const left = [...(await this.readAgain(due))].filter(
        ([key]) => watched.has(key) && !failures.has(key),
      );
      due = round < MOST_REPAIRS ? left.map(([, finding]) => finding).filter(isRepairable) : [];
      for (const [key, again] of left) {
        // A window whose minutes go on changing is their writer's to roll up.
        const isStuck =
          round === MOST_REPAIRS && isDeepStrictEqual(again.expected, written.get(key)?.expected);
        if (again.kind === 'no-minutes')
          failures.set(key, 'it still has a field that none of its minutes has');
        else if (isStuck) failures.set(key, 'it still differs: another program writes it');
      }
    }
    for (const difference of differences) {
      difference.failure = failures.get(keyOf(difference));
      difference.repaired = difference.failure === undefined;
    }
  }

  private async readAgain(findings: readonly Finding[]): Promise<Map<string, Finding>> {
    const { reader } = this.shard;
    const deviceIds = [...new Set(findings.map(({ series }) => series.deviceId))];
    // A register's event counts in the minute before its own.
    const from = findings.reduce(
      (least, one) => Math.min(least, one.minute - Number(one.tier === 'events')),
      Infinity,
    );
    const to = findings.reduce((most, { minute }) => Math.max(most, minute + 1), -Infinity);
    const again = new Map<string, Finding>();
    const range = widened({ from, to }, reader.coarsest);
    for await (const piece of reconciled(reader, deviceIds, range, recordedRules(this.shard))) {
      for (const finding of piece.series.flatMap((one) => one.findings))
        again.set(keyOf(finding), finding);
    }
    return again;
  }

  /** Lists what `export --totals` warns of. */
  private async reportDoubts(deviceIds: readonly string[]): Promise<void> {
    const { shard, job } = this;
    job.signal?.throwIfAborted();
    const doubts = await doubtsOf(shard.reader, deviceIds, job.range, recordedRules(shard));
    const declared = [shard.reader.layout.deviceTag, ...(shard.settings.TAG_KEYS ?? [])];
    for (const doubt of doubts) {
      // Series that TAG_KEYS tells apart may be channels, so that is only a doubt.
      const isDeclared = Object.keys(tagsOf(doubt.series.key)).every((key) =>
        declared.includes(key),
      );
      job.summary.addDoubt(
        doubt,
        doubt.kind === 'two-series' && !(shard.settings.TAG_KEYS && isDeclared),
      );
    }
    await job.onFindings?.(doubts, shard.name);
  }
}
