// The windows that a deleted span cuts through, and those whose register steps depend on it.
import { SluiceError } from '#common';
import { cellsOfEvent, encodeEvents, formatMinute, type Run, tagsOf } from '#readings';
import { bookedAt, contextOf, NEIGHBOURS, registerFields } from '#registers';
import {
  countIn,
  describeOtherFunctions,
  devicesPerPiece,
  type Finding,
  isRepairable,
  otherFunctionsOf,
  type Piece,
  reconciled,
  type Reconciled,
} from '#rollup';
import type { PointSelection, Range } from '#storage';
import { overlap, widened } from '#usage';
import { recordedRules, type Shard } from '../shard';
import { Writer } from '../writer';

/** What lies around both ends of one span on one shard. */
export class Edges {
  private readonly deviceIds: readonly string[];

  constructor(
    private readonly shard: Shard,
    private readonly span: PointSelection,
  ) {
    this.deviceIds = span.deviceIds.filter((id) => shard.reader.owns(id));
  }

  /** Throws if the rollups at the span's edges could be deleted, but not built again from as much. */
  async check(): Promise<void> {
    const { span, shard } = this;
    const { layout, windows } = shard.reader;
    const time = (minute: number): string => formatMinute(minute, layout.zone);
    const isCut = ({ tier, minute }: { tier: Finding['tier']; minute: number }): boolean =>
      tier !== 'events' &&
      [span.from, span.to].some((edge) => minute < edge && edge < windows[tier].end(minute));
    for await (const { series } of this.pieces()) {
      for (const one of series) {
        const guess = shard.meaning.recorded ? undefined : otherFunctionsOf(layout, windows, one);
        if (one.offEdge.length > 0 || guess?.size) {
          const why = guess?.size
            ? describeOtherFunctions(layout, guess)
            : 'Some rollups there are not stamped with the start of a window. Check TIME_ZONE, and run `sluice verify`';
          throw new SluiceError(
            'bad-settings',
            `The windows at the span's edges could not be built again. ${why}`,
          );
        }
        this.checkClosedStep(one);
        const kept = [
          ...one.unknowable,
          ...one.findings.filter((finding) => !isRepairable(finding)),
        ];
        const lost = kept.filter((window) => window.stored && isCut(window)).at(-1);
        if (!lost || lost.tier === 'events') continue;
        const whole = widened(span, windows[lost.tier]);
        throw new SluiceError(
          'bad-input',
          `Minutes around ${time(lost.minute)} have expired or are missing, or were rolled up under earlier settings, so their ${layout.resolutions[lost.tier].name} rollup cannot be split. Delete whole windows, with --from ${time(whole.from)} --to ${time(whole.to)}`,
        );
      }
    }
  }

  /** The step to a register's reading at `CLOSED_BEFORE` is booked in the closed period. */
  private checkClosedStep({ best: [minutes] }: Reconciled): void {
    const { layout } = this.shard.reader;
    const { closedBefore, bookingFrom } = recordedRules(this.shard);
    const first = overlap(this.span, { from: closedBefore, to: closedBefore + 1 });
    if (registerFields(layout).length === 0 || countIn(minutes, first) <= 0) return;
    if (bookedAt(layout, closedBefore, bookingFrom) === closedBefore) return;
    throw new SluiceError(
      'bad-input',
      `The reading at CLOSED_BEFORE (${formatMinute(closedBefore, layout.zone)}) ends the closed period, so nothing was deleted. Begin the span a minute later, or run this without that setting`,
    );
  }

  /** Whether an interrupted run may have left a register's rise across the span unbooked, with no event. */
  async mayLackRise(): Promise<boolean> {
    if (registerFields(this.shard.reader.layout).length === 0) return false;
    for await (const piece of this.pieces()) {
      if (piece.series.some(({ findings }) => findings.some(isRepairable))) return true;
      if ((await this.lostRisesIn(piece)).length > 0) return true;
    }
    return false;
  }

  /** Builds the windows around the span, while workers are held off. Gives those that it must leave. */
  async rebuild(): Promise<Finding[]> {
    const writer = new Writer(this.shard, { besideWorkers: false });
    const left: Finding[] = [];
    for await (const piece of this.pieces()) {
      const refusal = await writer.writeEvents(await this.lostRisesIn(piece));
      if (refusal !== undefined) {
        const problem = `A register's rise across the span cannot be booked, and the event that would warn of that was refused: ${refusal}`;
        throw new SluiceError('store-failed', problem);
      }
      const findings = piece.series.flatMap((one) => one.findings);
      const notes = piece.series.map(({ missingNotes }) => missingNotes);
      await writer.write(findings.filter(isRepairable), notes);
      for (const finding of findings) {
        if (!isRepairable(finding) || finding.failure !== undefined) left.push(finding);
      }
    }
    return left;
  }

  /** Whether a worker has written a rollup over the span from what it had cached. */
  async areStale(): Promise<boolean> {
    const { windows } = this.shard.reader;
    const isStale = (finding: Finding): boolean =>
      finding.tier !== 'events' &&
      (isRepairable(finding) || finding.kind === 'no-minutes' || finding.held === 'fewer') &&
      finding.minute < this.span.to &&
      windows[finding.tier].end(finding.minute) > this.span.from;
    for await (const { series } of this.pieces()) {
      if (series.some(({ findings }) => findings.some(isStale))) return true;
    }
    return false;
  }

  private async lostRisesIn({ series, range }: Piece): Promise<Run[]> {
    // No rise leads into a span that begins before anything is kept.
    if (this.span.from <= (await this.shard.store.horizon('events'))) return [];
    return series.flatMap((one) => this.lostRises(one, range));
  }

  /**
   * The rise over the span cannot be booked if the reading before it has expired, or if a window
   * that holds a part of it may not be written. Its totals then warn.
   */
  private lostRises(one: Reconciled, range: Range): Run[] {
    const { from, to } = this.span;
    const { layout } = this.shard.reader;
    const { closedBefore, meaningFrom } = recordedRules(this.shard);
    const hasEarlier = countIn(one.best[0], { from: -Infinity, to: from }) > 0;
    const isLost = !hasEarlier && one.registersUnsure(this.span);
    const isFrozen = from <= Math.max(closedBefore, meaningFrom);
    if (from < range.from || from >= range.to || !(isLost || isFrozen)) return [];
    // No repair judges the minute before the span in either case, so none takes this back.
    const event = {
      kind: 'gap',
      series: one.series,
      minute: from - 1,
      from: from - 1,
      to,
      amount: 0,
      readings: 1,
    } as const;
    const cells = registerFields(layout).map((field) => cellsOfEvent({ ...event, field }));
    return [encodeEvents(layout.fields, one.series, cells)];
  }

  /** The selected series, reconciled wherever the span has a bearing. */
  private async *pieces(): AsyncGenerator<Piece> {
    const { reader } = this.shard;
    const tags = Object.entries(this.span.tags ?? {});
    const isSelected = ({ series }: Reconciled): boolean => {
      const own = new Map(Object.entries(tagsOf(series.key)));
      return tags.every(([key, value]) => (own.get(key) ?? '') === value);
    };
    const scope = { range: this.span, only: this.deviceIds };
    for await (const deviceIds of reader.deviceBatches(scope, devicesPerPiece(reader.layout))) {
      const { reach, staleSteps } = await this.reachOf(deviceIds);
      const rules = { ...recordedRules(this.shard), staleSteps };
      for await (const piece of reconciled(
        reader,
        deviceIds,
        widened(reach, reader.coarsest),
        rules,
      )) {
        yield { range: piece.range, series: piece.series.filter(isSelected) };
      }
    }
  }

  /** A register's readings are judged by those of the weeks around, and by the nearest beyond those. */
  private async reachOf(
    deviceIds: readonly string[],
  ): Promise<{ reach: Range; staleSteps: Range }> {
    const { reader } = this.shard;
    const { span } = this;
    const minutes = [span.from, span.to];
    const registers = registerFields(reader.layout);
    for (const field of registers) {
      for (const [end, range] of [
        ['last', { from: -Infinity, to: span.from }],
        ['first', { from: span.to, to: Infinity }],
      ] as const) {
        const nearest = await reader.paced(deviceIds.length, () =>
          reader.queries.registerEnds(deviceIds, range, field, end, NEIGHBOURS),
        );
        minutes.push(...nearest.map(({ minute }) => minute));
      }
    }
    const range = { from: Math.min(...minutes), to: Math.max(...minutes) };
    // The steps from the first deleted reading to the next that stays are out of date.
    const staleSteps = { from: span.from - 1, to: range.to };
    return { reach: registers.length > 0 ? contextOf(reader.layout, range) : range, staleSteps };
  }
}
