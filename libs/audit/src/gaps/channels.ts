import { differingTags } from '../scan/series';
import { endPoints, type Lifetime, lifetimesOf } from '../scan/ends';
import { groupedBy, type Selection } from '../scan/select';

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

/** Whether a channel has no points during the lifetime of a series that began no earlier. */
async function makesWayFor(
  selection: Selection,
  { deviceId, lifetimes }: Channel,
  next: Lifetime,
): Promise<boolean> {
  const alive = lifetimes.filter(({ last }) => last >= next.first);
  if (alive.length === 0) return true;
  if (alive.some(({ first, last }) => first === next.first || last <= next.last)) return false;
  // The tag may have changed and changed back.
  const range = { from: next.first, to: next.last + 1 };
  const found = await endPoints({ ...selection, deviceIds: [deviceId], range }, 'first');
  return !found.some(({ series }) => alive.some((own) => own.series.key === series.key));
}
