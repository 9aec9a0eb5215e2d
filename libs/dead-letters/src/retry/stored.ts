import { type JournalPoints, noJournalPoints, type Rows, type Run } from '#readings';
import type { NodeWithReader } from '#usage';

/** A piece of a run is read as one span and sent as one message, so it is short and has no long gap. */
const PIECE_ROWS = 1440;
const PIECE_GAP_MINUTES = 60;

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
export function piecesOf(run: Run): Run[] {
  const { minutes, seconds, values } = run;
  const width = values.length / minutes.length;
  const pieces: Run[] = [];
  for (let from = 0, to = 1; to <= minutes.length; to++) {
    const goesOn = to - from < PIECE_ROWS && minutes[to] - minutes[to - 1] <= PIECE_GAP_MINUTES;
    if (goesOn || minutes[to] === minutes[to - 1]) continue;
    pieces.push({
      series: run.series,
      publishedAtMs: run.publishedAtMs,
      minutes: minutes.slice(from, to),
      seconds: seconds?.slice(from, to),
      values: values.slice(from * width, to * width),
    });
    from = to;
  }
  return pieces;
}

export const endOf = ({ minutes }: Run): number => minutes[minutes.length - 1] + 1;

/** What is stored from each piece's first minute to its last, on whichever shard holds it. */
export async function readStored(
  shards: readonly NodeWithReader[],
  pieces: readonly Run[],
): Promise<Map<Run, Stored>> {
  const found = new Map<Run, Stored>();
  for (const { reader, store } of shards) {
    const here = pieces.filter(({ series }) => reader.owns(series.deviceId));
    if (here.length === 0) continue;
    const spans = here.map((run) => ({ series: run.series, from: run.minutes[0], to: endOf(run) }));
    // The journal is written first and read last, so a minute that was built from it is never seen without it.
    const minutes = await reader.paced(spans.length, () => store.read(0, spans));
    const points =
      reader.layout.journal && (await reader.paced(spans.length, () => store.readJournal(spans)));
    here.forEach((piece, at) => {
      found.set(piece, { minutes: minutes[at], journal: points?.[at] ?? NOTHING_STORED.journal });
    });
  }
  return found;
}
