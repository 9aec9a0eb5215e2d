import type { Allowance } from '#leaky-bucket';
import {
  cellsOfEvent,
  cellsWithoutEvent,
  encodeEvents,
  type EventCells,
  type Run,
  type Tier,
} from '#readings';
import { type EventFinding, type Finding, Marks } from '#rollup';
import { BatchWriter } from '#storage';
import { groupedBy } from '#usage';
import { leakAllowance, type Shard } from './shard';

/** A command keeps no cache for a write to bring up to date. */
const NO_CACHE = { drops: 0, recordWrite: (): void => undefined };

/** It tells a finding from every other of one shard. */
export const keyOf = (
  finding: Pick<Finding, 'series' | 'tier' | 'minute'> & { field?: number },
): string => `${finding.tier} ${finding.minute} ${finding.field ?? ''} ${finding.series.key}`;

/** Stores what findings expect, at the leak rate. */
export class Writer {
  private readonly allowance: Allowance;
  private readonly marks: Marks | undefined;

  /** Beside running workers it raises marks, so that they drop what they have cached. */
  constructor(
    private readonly shard: Shard,
    { besideWorkers }: { besideWorkers: boolean },
  ) {
    this.allowance = leakAllowance(shard);
    this.marks = besideWorkers ? new Marks(shard.store, shard.reader.connection) : undefined;
  }

  /**
   * Gives the reason for each finding that could not be stored, by its key. `eventRows` are further
   * rows of the tier of events.
   */
  async write(
    findings: readonly Finding[],
    eventRows: readonly Run[] = [],
  ): Promise<Map<string, string>> {
    const { layout } = this.shard.reader;
    const refusals = new Map<string, string>();
    // Events go first, so that no rollup is ever stored without the doubt that belongs to it.
    const events = bySeries(findings.filter((finding) => finding.tier === 'events'));
    const runs = [
      ...eventRows.filter(({ minutes }) => minutes.length > 0),
      ...events.map((own) => encodeEvents(layout.fields, own[0].series, own.flatMap(cellsOf))),
    ];
    const writeEvents = (): Promise<void> => this.deliver('events', runs, refusals);
    if (runs.length > 0) await (this.marks?.whileWritingEvents(writeEvents) ?? writeEvents());

    const windows = findings.filter((finding) => finding.tier !== 'events');
    if (windows.length > 0) await this.marks?.raise();
    for (const [tier, { columns }] of layout.resolutions.entries()) {
      const storable = windows.filter((finding) => {
        if (finding.tier !== tier) return false;
        const column = columns.find((_, at) => finding.expected?.[at] === Infinity);
        if (column)
          refusals.set(keyOf(finding), `${column.name} is too large to be exact; correct it`);
        return !column;
      });
      const rows = bySeries(storable).map((own) => ({
        series: own[0].series,
        minutes: own.map(({ minute }) => minute),
        values: own.flatMap(({ expected = [] }) => expected),
      }));
      await this.deliver(tier, rows, refusals);
    }
    if (windows.length > 0) await this.marks?.raise();
    return refusals;
  }

  private async deliver(
    tier: Tier,
    runs: readonly Run[],
    refusals: Map<string, string>,
  ): Promise<void> {
    const {
      reader: { layout, connection },
      store,
      settings,
    } = this.shard;
    const settleMs = settings.WRITE_SETTLE_SECONDS * 1000;
    await new BatchWriter(tier, { layout, store, connection, cache: NO_CACHE, settleMs }).deliver({
      slices: runs.map((run) => ({ run, from: 0, to: run.minutes.length })),
      permit: (points) => this.allowance.acquire({ live: 0, backfill: points }),
      onWritten(slices, fault) {
        if (!fault || tier === 'journal') return;
        const fields = tier === 'events' ? [...layout.fields.keys()] : [undefined];
        for (const { run, from, to } of slices) {
          for (const minute of run.minutes.slice(from, to)) {
            const window = { series: run.series, tier, minute };
            for (const field of fields) refusals.set(keyOf({ ...window, field }), fault.detail);
          }
        }
      },
    });
  }
}

const bySeries = <T extends Finding>(findings: readonly T[]): T[][] => [
  ...groupedBy(findings, ({ series }) => series.key).values(),
];

const cellsOf = ({ stored, expected }: EventFinding): EventCells[] =>
  expected ? [cellsOfEvent(expected)] : stored ? [cellsWithoutEvent(stored)] : [];
