import { groupedBy } from '#common';
import type { Allowance } from '#leaky-bucket';
import { encodeEvents, type Run, type Tier } from '#readings';
import { cellsOfChange, type Finding, Marks } from '#rollup';
import { BatchWriter } from '#storage';
import { leakAllowance, type Shard } from './shard';

/** A command keeps no cache for a write to bring up to date. */
const NO_CACHE = { drops: 0, recordWrite: (): void => undefined };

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

  /** Sets `failure` on each finding that could not be stored. `eventRows` are further rows of events. */
  async write(findings: readonly Finding[], eventRows: readonly Run[] = []): Promise<void> {
    const { layout } = this.shard.reader;
    // Events go first, so that no rollup is ever stored without the doubt that belongs to it.
    const events = findings.filter((finding) => finding.tier === 'events');
    const changes = bySeries(events).map((own) =>
      encodeEvents(layout.fields, own[0].series, own.flatMap(cellsOfChange)),
    );
    await this.writeEvents([...eventRows, ...changes], events);

    const windows = findings.filter((finding) => finding.tier !== 'events');
    if (windows.length === 0) return;
    await this.marks?.raise();
    for (const [tier, { columns }] of layout.resolutions.entries()) {
      const storable = windows.filter((finding) => {
        if (finding.tier !== tier) return false;
        const column = columns.find((_, at) => finding.expected?.[at] === Infinity);
        if (column) finding.failure = `${column.name} is too large to be exact; correct it`;
        return !column;
      });
      const rows = bySeries(storable).map((own) => ({
        series: own[0].series,
        minutes: own.map(({ minute }) => minute),
        values: own.flatMap(({ expected = [] }) => expected),
      }));
      await this.deliver(tier, rows, storable);
    }
    await this.marks?.raise();
  }

  /** Stores rows of events. Gives the reason for which one was refused, if any was. */
  async writeEvents(
    rows: readonly Run[],
    findings: readonly Finding[] = [],
  ): Promise<string | undefined> {
    const runs = rows.filter(({ minutes }) => minutes.length > 0);
    if (runs.length === 0) return undefined;
    const write = (): Promise<string | undefined> => this.deliver('events', runs, findings);
    return this.marks ? this.marks.whileWritingEvents(write) : write();
  }

  private async deliver(
    tier: Tier,
    runs: readonly Run[],
    findings: readonly Finding[],
  ): Promise<string | undefined> {
    const { reader, store, settings } = this.shard;
    const { layout, connection } = reader;
    const settleMs = settings.WRITE_SETTLE_SECONDS * 1000;
    const refusals = new Map<string, string>();
    await new BatchWriter(tier, { layout, store, connection, cache: NO_CACHE, settleMs }).deliver({
      slices: runs.map((run) => ({ run, from: 0, to: run.minutes.length })),
      permit: (points) => this.allowance.acquire({ live: 0, backfill: points }),
      onWritten(slices, fault) {
        if (!fault) return;
        for (const { run, from, to } of slices) {
          for (const minute of run.minutes.slice(from, to))
            refusals.set(`${minute} ${run.series.key}`, fault.detail);
        }
      },
    });
    for (const finding of findings)
      finding.failure = refusals.get(`${finding.minute} ${finding.series.key}`);
    return [...refusals.values()].at(0);
  }
}

const bySeries = <T extends Finding>(findings: readonly T[]): T[][] => [
  ...groupedBy(findings, ({ series }) => series.key).values(),
];
