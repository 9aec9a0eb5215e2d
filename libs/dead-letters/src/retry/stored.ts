import type { ShardReader } from '#usage';
import { type Rows, type Run, type Tier } from '#readings';

/** A piece of a run is read as one span and sent as one message, so it is short and has no long gap. */
const PIECE_ROWS = 1440;
const PIECE_GAP_MINUTES = 60;
const REQUEST_SPANS = 100;
const REQUEST_SLOTS = 100_000;

/** What InfluxDB holds in the minutes of one piece. */
export interface Stored {
  readonly minutes: Rows;
  /** A row has the newest value of each field in a slot, and then their versions. */
  readonly journal: Rows;
}

const NO_ROWS: Rows = { minutes: [], values: [] };
export const NOTHING_STORED: Stored = { minutes: NO_ROWS, journal: NO_ROWS };

/** The slots of one minute stay in one piece, since they are compared with that minute together. */
export function piecesOf({ series, minutes, values }: Run): Run[] {
  const width = values.length / minutes.length;
  const pieces: Run[] = [];
  for (let from = 0, to = 1; to <= minutes.length; to++) {
    const goesOn = to - from < PIECE_ROWS && minutes[to] - minutes[to - 1] <= PIECE_GAP_MINUTES;
    if (goesOn || Math.floor(minutes[to]) === Math.floor(minutes[to - 1])) continue;
    const rows = {
      minutes: minutes.slice(from, to),
      values: values.slice(from * width, to * width),
    };
    pieces.push({ series, ...rows });
    from = to;
  }
  return pieces;
}

const endOf = ({ minutes }: Run): number => Math.floor(minutes[minutes.length - 1]) + 1;

function* requestsOf(pieces: readonly Run[], slotsPerMinute: number): Generator<Run[]> {
  let request: Run[] = [];
  let slots = 0;
  for (const piece of pieces) {
    request.push(piece);
    slots += (endOf(piece) - piece.minutes[0]) * slotsPerMinute;
    if (request.length < REQUEST_SPANS && slots < REQUEST_SLOTS) continue;
    yield request;
    request = [];
    slots = 0;
  }
  if (request.length > 0) yield request;
}

/** What is stored from each piece's first minute to its last, on whichever shard holds it. */
export async function readStored(
  readers: readonly ShardReader[],
  pieces: readonly Run[],
): Promise<Map<Run, Stored>> {
  const found = new Map<Run, Stored>();
  for (const reader of readers) {
    const here = pieces.filter(({ series }) => reader.owns(series.deviceId));
    const { journal } = reader.layout;
    for (const request of requestsOf(here, 60 / (journal?.slotSeconds ?? 60))) {
      const spans = request.map((run) => ({
        series: run.series,
        from: Math.floor(run.minutes[0]),
        to: endOf(run),
      }));
      const read = (tier: Tier): Promise<Rows[]> =>
        reader.paced(spans.length, () => reader.store.read(tier, spans));
      // The journal is written first and read last, so a minute that was built from it is never seen without it.
      const minutes = await read(0);
      const slots = journal && (await read('journal'));
      request.forEach((piece, index) =>
        found.set(piece, { minutes: minutes[index], journal: slots?.[index] ?? NO_ROWS }),
      );
    }
  }
  return found;
}
