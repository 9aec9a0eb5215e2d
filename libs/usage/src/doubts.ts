import type { Range } from '#storage';
import { inspect } from './inspect/inspect';
import { Inquiry } from './inspect/inquiry';
import { edgeFrom } from './read/range';
import type { Reader } from './read/reader';
import { concerns, type Doubt, doubtsIn, isEvent } from './inspect/warnings';

/** What `verify` lists: the events that put some devices' totals in doubt, in a range of whole windows. */
export async function doubtsOf(
  reader: Reader,
  deviceIds: readonly string[],
  { from, to }: Range,
  { closedBefore = -Infinity, meaningFrom = -Infinity, bookingFrom = -Infinity } = {},
): Promise<Doubt[]> {
  const horizons = (await reader.horizons()).map((horizon) => horizon ?? -Infinity);
  const range = { from: Math.max(from, edgeFrom(reader.coarsest, Math.min(...horizons))), to };
  if (range.from >= range.to) return [];
  const readsOnlyTheRange = await reader.listsOnlyTheRange();
  const state = {
    horizons,
    readsOnlyTheRange,
    closedBefore,
    meaningFrom,
    bookingFrom,
    misfits: [],
    notes: [],
  };
  const circumstances = { layout: reader.layout, state, jobs: [], nowMs: reader.queries.nowMs() };
  const inquiry = new Inquiry({ range, only: deviceIds, nameOf: String }, circumstances);
  // Two series that share a doubt give it in the same words, and it is listed once.
  const doubts = new Map<string, Doubt>();
  for await (const { deviceId, series } of inspect(reader, inquiry, deviceIds)) {
    for (const doubt of series.flatMap(doubtsIn)) {
      if (isEvent(doubt) && concerns(doubt, [range]))
        doubts.set(`${deviceId}\n${doubt.text}`, doubt);
    }
  }
  return [...doubts.values()];
}
