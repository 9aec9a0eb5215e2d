import { formatMinute, type Layout, lowerBound, type Windows } from '#readings';
import { readingsBefore, type RegisterEvent, registerFields, rollUp, type Steps } from '#rollup';
import type { Query } from '../scan/query';
import { overlap, type Range, widened } from '../scan/range';
import { Contexts, stepsOf } from '../scan/registers';
import { type Row, rowAt, samplesOf } from '../scan/rows';
import { findPrevious, readPieces, type StoredSeries } from '../scan/series';
import type { ShardReader } from '../scan/shard-reader';
import { addUp, arithmeticOf } from './arithmetic';
import type { Sum } from './sums';

/** A series' total over some span. */
interface Part {
  /** It has the columns of a rollup, and is undefined where nothing is stored. */
  readonly row?: Row;
  /** Why the row cannot be billed from, and what to do. */
  readonly problem?: string;
  /** The problem is a register's expired reading, which a rollup made in time still had. */
  readonly lostPrevious?: boolean;
}

export type SeriesTotal = Part & Pick<Sum, 'series' | 'patchy'>;

/** Totals some devices from the points of every tier, which are read a day at a time. */
export async function recount(
  reader: ShardReader,
  query: Query,
  deviceIds: readonly string[],
): Promise<SeriesTotal[]> {
  if (deviceIds.length === 0) return [];
  const adder = new WindowAdder(query.layout, reader.windows, query.horizons);
  const totals = new Map<string, SeriesTotal>();
  const contexts = new Contexts(reader, deviceIds);
  for await (const piece of readPieces(reader, deviceIds, widened(query.range, reader.coarsest))) {
    await findPrevious(reader, piece);
    await contexts.addTo(piece);
    for (const stored of piece.series) {
      const { series } = stored;
      const part = adder.total(stored, overlap(piece, query.range));
      totals.set(series.key, { ...adder.join([totals.get(series.key) ?? {}, part]), series });
    }
  }
  return [...totals.values()];
}

/** Totals a span window by window, each from the tier that holds the most of its minutes. */
class WindowAdder {
  private readonly steps = new WeakMap<StoredSeries, Steps | undefined>();

  constructor(
    private readonly layout: Layout,
    private readonly windows: readonly Windows[],
    private readonly horizons: readonly number[],
  ) {}

  total(stored: StoredSeries, span: Range, tier = this.windows.length - 1): Part {
    if (tier === 0) return this.ofMinutes(stored, span);
    const windows = this.windows[tier];
    const parts: Part[] = [];
    for (let from = windows.start(span.from); from < span.to; from = windows.end(from)) {
      parts.push(this.ofWindow(stored, tier, { from, to: windows.end(from) }, span));
    }
    return this.join(parts);
  }

  join(parts: readonly Part[]): Part {
    const rows = parts.flatMap(({ row }) => (row ? [row] : []));
    const doubted = parts.filter(({ problem }) => problem !== undefined);
    const worst = doubted.find(({ lostPrevious }) => !lostPrevious) ?? doubted.at(0);
    return {
      row: rows.length > 0 ? addUp(this.layout, rows) : undefined,
      problem: worst?.problem,
      lostPrevious: worst?.lostPrevious,
    };
  }

  private ofWindow(stored: StoredSeries, tier: number, window: Range, span: Range): Part {
    const cut = overlap(window, span);
    const below = this.total(stored, cut, tier - 1);
    const run = stored.tiers[tier];
    const at = run ? lowerBound(run.minutes, window.from) : 0;
    if (!run || (run.minutes.at(at) ?? Infinity) >= window.to) return below;

    const { measurement, name } = this.layout.resolutions[tier];
    const row = rowAt(run, at);
    const isCut = cut.from > window.from || cut.to < window.to;
    const whole = isCut ? this.total(stored, window, tier - 1) : below;
    const expiring = window.from < this.horizons[tier - 1];
    // The minutes that are gone may be just those before the range.
    if (isCut && expiring && cut.from >= this.horizons[tier - 1]) return below;
    const refuse = (why: string): Part => ({
      ...below,
      lostPrevious: false,
      problem: `the rollup of ${this.time(run.minutes[at])} in ${measurement} ${why}`,
    });

    const onEdge = run.minutes[at] === window.from;
    if (!onEdge || !this.isCounted(row)) {
      if (whole.row && !expiring) return below;
      return refuse(
        onEdge
          ? `has no counts, as another program wrote it, and the minutes that could prove it whole are gone. Send them again, give a later --from, or take the rollups on trust with --resolution ${name} and no --totals`
          : "is not at a window's start, and its minutes are gone. Set TIME_ZONE to the zone that it was written in",
      );
    }
    const surplus = samplesOf(row) - samplesOf(whole.row);
    if (!isCut) return surplus > 0 || (surplus === 0 && below.lostPrevious) ? { row } : below;
    if (surplus <= 0) return below;
    return refuse(
      `holds minutes that are no longer stored, and the range ends inside it. Give --from and --to on the edges of ${name} windows`,
    );
  }

  private isCounted(row: Row): boolean {
    const weighted = this.layout.aggregates.every(
      ({ column, countColumn }) =>
        countColumn === undefined || Number.isNaN(row[column]) || row[countColumn] > 0,
    );
    return weighted && samplesOf(row) > 0;
  }

  private ofMinutes(stored: StoredSeries, span: Range): Part {
    const [run] = stored.tiers;
    if (!run) return {};
    const [from, to] = [lowerBound(run.minutes, span.from), lowerBound(run.minutes, span.to)];
    if (from === to) return {};
    const { layout } = this;
    let lost: string | undefined;
    const onRegisterEvent = ({ kind, field, minute }: RegisterEvent): void => {
      if (kind !== 'first' || minute - layout.registerGapMinutes >= this.horizons[0]) return;
      lost = `the reading of ${layout.fields[field].name} before ${this.time(minute)} may have expired, so its rise is unknown. Give a later --from, or a range of whole rollup windows`;
    };
    const previous = readingsBefore(run, from, registerFields(layout), stored.before, layout);
    if (!this.steps.has(stored)) this.steps.set(stored, stepsOf(layout, stored, run));
    const steps = this.steps.get(stored);
    const row = rollUp(arithmeticOf(layout), 1, {
      rows: run,
      from,
      to,
      previous,
      steps,
      onRegisterEvent,
    });
    const crowded = run.crowded.find((minute) => minute >= span.from && minute < span.to);
    if (crowded === undefined) return { row, problem: lost, lostPrevious: lost !== undefined };
    const problem = `the minute ${this.time(crowded)} holds several points. \`sluice verify\` lists them; delete those between the minutes`;
    return { row, problem };
  }

  private time(minute: number): string {
    return formatMinute(minute, this.layout.zone);
  }
}
