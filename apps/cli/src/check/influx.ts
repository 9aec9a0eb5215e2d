import type { Settings } from '#config';
import { checkShard, describeStored, type Node, stampProblem, withNodes } from '#control';
import { checkServer } from '#influx';
import { checkDisk } from './disk';
import type { Report } from './report';

/** A reading continues a stored series only if it has all of that series' tags, and no others. */
async function tagWarnings({ queries }: Node, { TAG_KEYS }: Settings): Promise<string[]> {
  const { deviceTag, resolutions } = queries.layout;
  const stored = (await queries.tagKeys(0)).filter((key) => key !== deviceTag);
  const unlisted = stored.filter((key) => !TAG_KEYS?.includes(key));
  if (unlisted.length === 0) return [];
  return [
    `${resolutions[0].measurement} has series with tags that TAG_KEYS does not list: ${unlisted.join(', ')}. A reading without them starts a second series, and counts twice if it is sent again. Set TAG_KEYS=${stored.join()}, and have the messages or a mapping give each meter its stored values. Or keep the new data apart with MEASUREMENT_NAMES`,
  ];
}

async function checkNode(node: Node, settings: Settings, report: Report): Promise<void> {
  await checkServer(node.store, report, () => checkShard(node, settings));
  if (report.hasFailed) return;
  await report.ask('what settings the data was stored with', async () => {
    const { problems, recorded } = await describeStored(node.control);
    report.add('failed', ...problems);
    // With no record, the stored points may be another program's.
    if (recorded) return;
    report.add('warning', ...(await tagWarnings(node, settings)));
    const misstamped = await stampProblem(node);
    if (misstamped) report.add('failed', misstamped);
  });
  await report.ask('how fast the disk grows', () => checkDisk(node, report));
}

export async function checkInflux(settings: Settings, influx: Report): Promise<void> {
  const check = (node: Node): Promise<void> => {
    const subject = settings.INFLUXDB_SHARDS ? `InfluxDB ${node.name}` : 'InfluxDB';
    return influx.about(subject, (report) => checkNode(node, settings, report));
  };
  await withNodes(settings, (nodes) => Promise.all(nodes.map(check)));
}
