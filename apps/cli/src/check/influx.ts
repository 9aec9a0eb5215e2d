import type { Settings } from '#config';
import { checkShard, describeStored, type Node, stampProblem, withNodes } from '#control';
import { checkServer } from '#influx';
import { checkDisk } from './disk';
import { type Finding, Findings } from './finding';

async function checkNode(node: Node, settings: Settings): Promise<Finding[]> {
  const findings = new Findings(settings.INFLUXDB_SHARDS ? `InfluxDB ${node.name}` : 'InfluxDB');
  await findings.require(() => checkServer(node.store, findings, () => checkShard(node, settings)));
  if (findings.all.some(({ status }) => status === 'failed')) return findings.all;
  await findings.ask('what settings the data was stored with', async () => {
    const { problems, recorded } = await describeStored(node.control);
    findings.add('failed', ...problems);
    const misstamped = !recorded && (await stampProblem(node));
    if (misstamped) findings.add('failed', misstamped);
  });
  await findings.ask('how fast the disk grows', () => checkDisk(node, findings));
  return findings.all;
}

export function checkInflux(settings: Settings): Promise<Finding[]> {
  return withNodes(settings, async (nodes) =>
    (await Promise.all(nodes.map((node) => checkNode(node, settings)))).flat(),
  );
}
