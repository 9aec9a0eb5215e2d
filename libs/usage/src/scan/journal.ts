import { readJournal } from '#influx';
import { type JournalVersions } from '#storage';
import { MINUTES_PER_DAY } from '#readings';
import type { Range } from './range';
import type { ShardReader } from './shard-reader';

/** A request covers at most this many minutes, which make a reply of a few megabytes at six readings each. */
const MINUTES_PER_REQUEST = 10 * MINUTES_PER_DAY;

/** Reads every version of some devices' readings, in order of time and a request at a time. */
export async function* readVersions(
  reader: ShardReader,
  deviceIds: readonly string[],
  range: Range,
): AsyncGenerator<JournalVersions[]> {
  const length = Math.ceil(MINUTES_PER_REQUEST / deviceIds.length);
  for (let { from } = range; from < range.to;) {
    const to = Math.min(range.to, from + length);
    const runs = await reader.pacedByRows(deviceIds, () =>
      readJournal(reader.store, deviceIds, from, to),
    );
    yield runs;
    const isOver = runs.length > 0 || to === range.to;
    from = isOver ? to : await reader.firstStored(['journal'], deviceIds, { ...range, from: to });
  }
}
