import type { Run } from '#readings';
import { holdTheSame, runOf } from '../events/tag-changes';
import { differingTags } from '../scan/series';
import { endPoints, type Lifetime, lifetimesOf } from '../scan/ends';
import { groupedBy, type Selection } from '../scan/select';

/** This many points at each end of an overlap tell a copy from a channel. */
const POINTS_COMPARED = 30;

/**
 * One stream of a device's readings. It has several series if its tags changed, as with a new
 * firmware, and none if nothing is stored for the device.
 */
export interface Channel {
  readonly deviceId: string;
  readonly lifetimes: Lifetime[];
}

/** Sorts each device's series into channels. Series that report side by side are in different ones. */
export async function channelsOf(selection: Selection): Promise<Channel[]> {
  const begun = (await lifetimesOf(selection)).filter(({ first }) => first < selection.range.to);
  const byDevice = groupedBy(begun, ({ series }) => series.deviceId);
  const all: Channel[] = [];
  for (const deviceId of selection.deviceIds) {
    const channels: Channel[] = [];
    for (const next of byDevice.get(deviceId) ?? []) {
      const free: Channel[] = [];
      for (const channel of channels) {
        if (await makesWayFor(selection, channel, next)) free.push(channel);
      }
      const distance = ({ lifetimes }: Channel): number =>
        Math.min(...lifetimes.map(({ series }) => differingTags(series, next.series).length));
      const nearest = free.sort((a, b) => distance(a) - distance(b)).at(0);
      if (nearest) nearest.lifetimes.push(next);
      else channels.push({ deviceId, lifetimes: [next] });
    }
    all.push(...(channels.length > 0 ? channels : [{ deviceId, lifetimes: [] }]));
  }
  return all;
}

/** Whether a series that began no earlier carries on a channel, and does not report beside it. */
async function makesWayFor(
  selection: Selection,
  { deviceId, lifetimes }: Channel,
  next: Lifetime,
): Promise<boolean> {
  const alive = lifetimes.filter(({ last }) => last >= next.first);
  if (alive.length === 0) return true;
  const device = { ...selection, deviceIds: [deviceId] };
  for (const old of alive) if (!(await givesWay(device, old, next))) return false;
  return true;
}

/** Whether two series whose lifetimes overlap are one stream under two sets of tags. */
async function givesWay(selection: Selection, old: Lifetime, next: Lifetime): Promise<boolean> {
  const range = { from: next.first, to: Math.min(old.last, next.last) + 1 };
  // Channels spend most of their lives together, unlike the series on either side of a move.
  const alone = Math.min(next.first - old.first, next.last - old.last);
  if (range.to - range.from < alone) return true;

  // Most channels begin and end together, and a fleet of them must not cost a query each.
  const { from, to } = selection.range;
  const beginTogether = old.first === next.first;
  if (beginTogether && Math.min(old.last, to) === Math.min(next.last, to)) return false;
  if (next.first <= from && old.last === next.last) return false;

  const points = await endPoints({ ...selection, range }, 'first', POINTS_COMPARED);
  // The tag may have changed and changed back.
  if (!points.some(({ series }) => series.key === old.series.key)) return true;
  // A re-collection under new tags repeats the readings of the old series.
  points.push(...(await endPoints({ ...selection, range }, 'last', POINTS_COMPARED)));
  const runFor = ({ series }: Lifetime): Run =>
    runOf(
      series,
      points.filter((point) => point.series.key === series.key),
    );
  return holdTheSame(selection.reader.layout.fields, runFor(old), runFor(next));
}
