import { MINUTES_PER_DAY, type Rows, type Tier } from '#readings';
import type { JournalVersions, Range, StoredRun } from '#storage';
import type { Reader } from './reader';

/** This many rows make a reply of about two megabytes. */
export const ROWS_PER_REQUEST = 72_000;
/** A minute of the journal may hold many rows, so a request covers fewer of them. */
export const JOURNAL_MINUTES_PER_REQUEST = 10 * MINUTES_PER_DAY;

/** Reads some devices' points at one tier, in order of time and a request at a time. */
export function readPoints(
  reader: Reader,
  tier: number,
  deviceIds: readonly string[],
  range: Range,
): AsyncGenerator<StoredRun[]> {
  const minutes = ROWS_PER_REQUEST * reader.layout.resolutions[tier].minutes;
  return inPieces(reader, tier, deviceIds, range, minutes, (piece) =>
    reader.queries.points({ tier, deviceIds, range: piece }),
  );
}

/** Reads every version of some devices' readings in the same way. */
export function readVersions(
  reader: Reader,
  deviceIds: readonly string[],
  range: Range,
): AsyncGenerator<JournalVersions[]> {
  return inPieces(reader, 'journal', deviceIds, range, JOURNAL_MINUTES_PER_REQUEST, (piece) =>
    reader.queries.versions(deviceIds, piece),
  );
}

/** After an empty piece it skips to the next stored point, so a range of centuries costs no more. */
async function* inPieces<R extends Pick<Rows, 'minutes'>>(
  reader: Reader,
  tier: Tier,
  deviceIds: readonly string[],
  range: Range,
  minutesPerRequest: number,
  request: (piece: Range) => Promise<R[]>,
): AsyncGenerator<R[]> {
  for (let { from } = range; from < range.to;) {
    const to = Math.min(range.to, from + Math.ceil(minutesPerRequest / deviceIds.length));
    const piece = { from, to };
    const runs = await reader.pacedByRows(deviceIds, () => request(piece));
    yield runs;
    from =
      runs.length > 0 ? to : await reader.firstStored([tier], deviceIds, { ...range, from: to });
  }
}
