import type { NodeWithReader } from '#usage';
import { type JournalPoints, noJournalPoints, type Rows, type Run } from '#readings';

/** A piece of a run is read as one span and sent as one message, so it is short and has no long gap. */
const PIECE_ROWS = 1440;
const PIECE_GAP_MINUTES = 60;
const REQUEST_SPANS = 100;
const REQUEST_MINUTES = 20_000;

/** What InfluxDB holds in the minutes of one piece. */
export interface Stored {
  readonly minutes: Rows;
  readonly journal: JournalPoints;
}

export const NOTHING_STORED: Stored = {
  minutes: { minutes: [], values: [] },
  journal: noJournalPoints(),
};

/** The slots of one minute stay in one piece, since they are compared with that minute together. */
export function piecesOf({ series, minutes, seconds, values }: Run): Run[] {
  const width = values.length / minutes.length;
  const pieces: Run[] = [];
  for (let from = 0, to = 1; to <= minutes.length; to++) {
    const goesOn = to - from < PIECE_ROWS && minutes[to] - minutes[to - 1] <= PIECE_GAP_MINUTES;
    if (goesOn || minutes[to] === minutes[to - 1]) continue;
    const rows = {
      minutes: minutes.slice(from, to),
      seconds: seconds?.slice(from, to),
      values: values.slice(from * width, to * width),
    };
    pieces.push({ series, ...rows });
    from = to;
  }
  return pieces;
}

const endOf = ({ minutes }: Run): number => minutes[minutes.length - 1] + 1;

function* requestsOf(pieces: readonly Run[]): Generator<Run[]> {
  let request: Run[] = [];
  let minutes = 0;
  for (const piece of pieces) {
    request.push(piece);
    minutes += endOf(piece) - piece.minutes[0];
    if (request.length < REQUEST_SPANS && minutes < REQUEST_MINUTES) continue;
    yield request;
    request = [];
    minutes = 0;
  }
  if (request.length > 0) yield request;
}

/** What is stored from each piece's first minute to its last, on whichever shard holds it. */
export async function readStored(
  shards: readonly NodeWithReader[],
  pieces: readonly Run[],
): Promise<Map<Run, Stored>> {
  const found = new Map<Run, Stored>();
  for (const { reader, store } of shards) {
    const here = pieces.filter(({ series }) => reader.owns(series.deviceId));
    const { journal } = reader.layout;
    for (const request of requestsOf(here)) {
      const spans = request.map((run) => ({
        series: run.series,
        from: run.minutes[0],
        to: endOf(run),
      }));
      // The journal is written first and read last, so a minute that was built from it is never seen without it.
      const minutes = await reader.paced(spans.length, () => store.read(0, spans));
      const points = journal && (await reader.paced(spans.length, () => store.readJournal(spans)));
      request.forEach((piece, index) =>
        found.set(piece, {
          minutes: minutes[index],
          journal: points?.[index] ?? noJournalPoints(),
        }),
      );
    }
  }
  return found;
}
