// Formats 1 and 2 kept the list of shards in a measurement of its own, and format 2 kept a layout
// for each group. They are read until the first revision of the control record takes them over.
import type { Buckets, Entry } from '#storage';
import { type RecordedLayout, registersAmong } from './changes';
import { FORMAT_2_LAYOUT, parseJson, PLACEMENT, type Placement } from './state';

/** Format 1 dated its placement 2200-01-01, plus one second for each revision. */
const FORMAT_1_SECONDS = 7_258_118_400;

/** `buckets` says where the data lies, which format 2 did not record. */
export function format2Layout({ fields }: Entry, buckets: Buckets): RecordedLayout | undefined {
  const layout = parseJson(FORMAT_2_LAYOUT, fields.layout);
  if (!layout) return undefined;
  const rolledUp = layout.tiers.length > 1 ? [...layout.fields, ...layout.formerFields] : [];
  return {
    ...layout,
    buckets,
    oldRegisters: registersAmong(rolledUp),
    formerMeanings: [],
    bookingFrom: -Infinity,
  };
}

/**
 * A worker of format 2 reads this field, and goes on with a warning if it cannot parse it. So it is
 * given a layout that it can parse and never fits, and whose refusal tells the operator why.
 */
export const refusalOfFormat2 = (layout: RecordedLayout): string =>
  JSON.stringify({
    ...FORMAT_2_LAYOUT.parse(layout),
    deviceTag: `${layout.deviceTag} by a later release of Sluice (upgrade this program)`,
  });

/** Both formats share one count of revisions, in which the first of the highest wins. */
export function formerPlacement(entries: readonly Entry[]): Placement | undefined {
  const revisionOf = ({ fields, atMs }: Entry): number =>
    Number(fields.revision ?? atMs / 1000 - FORMAT_1_SECONDS);
  const latest = entries.toSorted((a, b) => revisionOf(b) - revisionOf(a)).at(0);
  const { state, shard = '', shards = '' } = latest?.fields ?? {};
  return PLACEMENT.safeParse({ state, shard, shards: String(shards).split(',').filter(Boolean) })
    .data;
}
