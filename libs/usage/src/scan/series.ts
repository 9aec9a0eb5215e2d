import { type StoredRun, type RegisterReading } from '#storage';
import {
  MINUTES_PER_DAY,
  minutesOfJournal,
  type Rows,
  type Run,
  type Series,
  tagsOf,
  type Tier,
} from '#readings';
import { registerFields } from '#rollup';
import { readVersions } from './journal';
import type { Range } from './range';
import { joined } from './rows';
import type { ShardReader } from './shard-reader';

/** This many rows make a reply of about two megabytes. */
export const ROWS_PER_REQUEST = 72_000;

/** What one series has stored in a range. */
export interface StoredSeries {
  readonly series: Series;
  readonly tiers: (StoredRun | undefined)[];
  /** The minutes that the journal gives, if it was read and holds any. */
  journalMinutes?: Rows;
  /** By field, each register's last reading before the range. `findPrevious` fills this in. */
  readonly before: (RegisterReading | undefined)[];
  /** Whether its own minutes show a register that did not simply rise. `Contexts` fills this in. */
  unsteady?: boolean;
  /** Its minutes in and around the range, where a register cannot be booked without them. */
  context?: Rows;
}

/** What some devices have stored in a range that is short enough to hold in memory. */
export interface Piece extends Range {
  readonly series: readonly StoredSeries[];
}

/** The keys of the tags that tell two series apart, sorted. */
export function differingTags(a: Series, b: Series): string[] {
  const [ours, theirs] = [tagsOf(a.key), tagsOf(b.key)];
  return Object.keys({ ...ours, ...theirs })
    .filter((key) => ours[key] !== theirs[key])
    .sort();
}

export async function readPiece(
  reader: ShardReader,
  deviceIds: readonly string[],
  range: Range,
  tiers: readonly Tier[] = reader.tiers,
): Promise<Piece> {
  const found = new Map<string, StoredSeries>();
  const entryOf = (series: Series): StoredSeries => {
    const stored = found.get(series.key) ?? { series, tiers: [], before: [] };
    found.set(series.key, stored);
    return stored;
  };
  const { journal } = reader.layout;
  if (journal && tiers.includes('journal')) {
    for await (const runs of readVersions(reader, deviceIds, range)) {
      for (const run of runs) {
        const more = minutesOfJournal(journal, run);
        const stored = entryOf(run.series);
        stored.journalMinutes = joined(stored.journalMinutes, more);
      }
    }
  }
  for (const tier of tiers.filter((one) => typeof one === 'number')) {
    for (const run of await reader.read(tier, deviceIds, range)) {
      entryOf(run.series).tiers[tier] = run;
    }
  }
  return { ...range, series: [...found.values()] };
}

/**
 * Reads a range in order, in pieces of whole `windows` that are about `pieceMinutes` long. After
 * an empty piece it skips to the next stored point, so a range of centuries costs nothing more.
 */
export async function* readPieces(
  reader: ShardReader,
  deviceIds: readonly string[],
  range: Range,
  {
    tiers = reader.tiers as readonly Tier[],
    windows = reader.coarsest,
    pieceMinutes = MINUTES_PER_DAY,
  } = {},
): AsyncGenerator<Piece> {
  for (let { from } = range; from < range.to;) {
    const to = Math.min(range.to, Math.max(windows.end(from), windows.start(from + pieceMinutes)));
    const piece = await readPiece(reader, deviceIds, { from, to }, tiers);
    yield piece;
    from = to;
    if (piece.series.length > 0 || to === range.to) continue;
    const next = await reader.firstStored(tiers, deviceIds, { from, to: range.to });
    from = next === Infinity ? next : windows.start(next);
  }
}

/** All that some devices have at one tier in a range, by series key. */
export async function readRuns(
  reader: ShardReader,
  tier: number,
  deviceIds: readonly string[],
  range: Range,
): Promise<Map<string, Run>> {
  const pieceMinutes =
    (ROWS_PER_REQUEST * reader.layout.resolutions[tier].minutes) / deviceIds.length;
  const cut = { tiers: [tier], windows: reader.windows[0], pieceMinutes };
  const runs = new Map<string, Run>();
  for await (const piece of readPieces(reader, deviceIds, range, cut)) {
    for (const run of piece.series.flatMap(({ tiers }) => tiers[tier] ?? [])) {
      runs.set(run.series.key, { series: run.series, ...joined(runs.get(run.series.key), run) });
    }
  }
  return runs;
}

/** Looks in `range`, by default one gap back, for each previous reading that is not yet known. */
export async function findPrevious(
  reader: ShardReader,
  piece: Piece,
  {
    fields = registerFields(reader.layout),
    range = { from: piece.from - reader.layout.registerGapMinutes, to: piece.from },
  } = {},
): Promise<void> {
  const { store } = reader;
  for (const field of fields) {
    const lacking = piece.series.filter(
      ({ tiers, journalMinutes, before }) => (tiers[0] ?? journalMinutes) && !before[field],
    );
    const spans = lacking.map(({ series }) => ({ series, ...range }));
    const found = await reader.paced(spans.length, () => store.readRegister(field, 'last', spans));
    lacking.forEach(({ before }, index) => (before[field] = found[index]));
  }
}
