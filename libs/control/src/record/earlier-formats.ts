// Formats 1 and 2 kept the list of shards in a measurement of its own, and format 2 kept a layout
// for each group. They are read until the first revision of the control record takes them over.
import type { Buckets, Entry } from '#storage';
import { registersAmong, revised, storedFieldsOf } from './changes';
import {
  type ControlState,
  LAYOUT,
  NO_RECORD,
  parseJson,
  PLACEMENT,
  type RecordedLayout,
  type RecordedSettings,
} from './state';

/** Format 1 dated its placement 2200-01-01, plus one second for each revision. */
const FORMAT_1_SECONDS = 7_258_118_400;
const FORMAT_2_LAYOUT = LAYOUT.omit({ group: true, buckets: true, oldRegisters: true });

/** `buckets` says where the data lies, which format 2 did not record. */
export function format2Layout(entry: Entry, buckets: Buckets): RecordedLayout | undefined {
  const parsed = parseJson(FORMAT_2_LAYOUT, entry.fields.layout);
  if (!parsed) return undefined;
  const layout = { ...parsed, group: entry.group, buckets, oldRegisters: [] };
  if (layout.tiers.length === 1) return layout;
  return { ...layout, oldRegisters: registersAmong(storedFieldsOf(layout)) };
}

/**
 * A worker of format 2 reads this field, and goes on with a warning if it cannot parse it. So it is
 * given a layout that it can parse and never fits, and whose refusal tells the operator why.
 */
export function refusalOfFormat2(settings: RecordedSettings): string {
  const deviceTag = `${settings.deviceTag} by a later release of Sluice (upgrade this program)`;
  return JSON.stringify({ ...revised([], settings, 'complete'), deviceTag });
}

/** Both formats share one count of revisions, in which the first of the highest wins. */
export function recordOfPlacements(entries: readonly Entry[]): ControlState {
  const revisionOf = ({ fields, atMs }: Entry): number =>
    Number(fields.revision ?? atMs / 1000 - FORMAT_1_SECONDS);
  const latest = entries.toSorted((a, b) => revisionOf(b) - revisionOf(a)).at(0);
  const { state, shard = '', shards: list = '' } = latest?.fields ?? {};
  const shards = String(list).split(',').filter(Boolean);
  const placement = PLACEMENT.safeParse({ state, shard, shards }).data;
  return placement ? { ...NO_RECORD, placement, inherited: true } : NO_RECORD;
}
