import type { InfluxClient } from '../../support';
import type { Feed } from '../../support/pubsub';

/**
 * A hand-written worker with the usual fault: it sums each batch by itself, so a window that is
 * split over two batches is overwritten by its second half.
 */
export async function runOldWorker(feed: Feed, influx: InfluxClient, database: string) {
  const lines: string[] = [];
  const windows = new Map<string, number>();
  for (const { data } of await feed.drain()) {
    const { deviceId, tags, timestamp, wh } = JSON.parse(data.toString());
    const series = `meter=${deviceId},site=${tags.site}`;
    lines.push(`power,${series} wh=${wh}i ${timestamp}`);
    const window = `${series} ${timestamp - (timestamp % 300)}`;
    windows.set(window, (windows.get(window) ?? 0) + Number(wh));
  }
  for (const [window, sum] of windows) {
    lines.push(`power_five,${window.replace(' ', ` wh=${sum}i `)}`);
  }
  await influx.write(database, lines);
}
