import { type Layout, type Series, tagsOf } from '#readings';
import type { SeriesName } from './answer';

/** A series as an answer names it: by its device, and its other tags. */
export function seriesNameOf({ deviceTag }: Layout, { deviceId, key }: Series): SeriesName {
  const tags = Object.entries(tagsOf(key)).filter(([name]) => name !== deviceTag);
  return { device: deviceId, tags: Object.fromEntries(tags) };
}
