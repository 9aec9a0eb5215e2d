import { resolutionOf, type Tier } from '#readings';
import { fromDevices, identifier, measurementOf } from '../read/influxql';
import type { InfluxNode } from '../node';
import { isNonDefaultMapping } from './policy';
import { postQuery } from '../http/query';
import { parseResults } from '../http/results';

/** The tier's measurement, as a `DELETE` must name it. 1.x allows no retention policy there. */
export async function measurementToDelete(node: InfluxNode, tier: Tier): Promise<string> {
  return (await isNonDefaultMapping(node.client, node.targetOf(tier)))
    ? measurementOf(node, tier)
    : identifier(resolutionOf(node.layout, tier).measurement);
}

/** Deletes the points that meet a condition. On 1.x that reaches every policy of the database. */
export async function deleteWhere(node: InfluxNode, tier: Tier, condition: string): Promise<void> {
  const { client } = node;
  const target = node.targetOf(tier);
  const statement = `DELETE FROM ${await measurementToDelete(node, tier)} WHERE ${condition}`;
  const body = await postQuery(client, target, statement, { chunked: 'true' });
  // 2.x answers a DELETE with no result at all, so only a look at what is left proves it.
  const results = body.trim() === '' ? [] : parseResults(body, 1, target);
  if (!Array.isArray(results)) throw client.error(results);
  const look = `SELECT * FROM ${measurementOf(node, tier)} WHERE ${condition} LIMIT 1`;
  const [left] = await client.query(target, [look]);
  if (left.length === 0) return;
  const detail = `still holds points in ${target.name} after a DELETE. Stop whatever writes them there, and try again`;
  throw client.error({ kind: 'misconfigured', detail });
}

export function deleteDevices(
  node: InfluxNode,
  tier: Tier,
  deviceIds: readonly string[],
): Promise<void> {
  const source = fromDevices(node, tier, deviceIds, -Infinity, Infinity);
  return deleteWhere(node, tier, source.slice(`FROM ${measurementOf(node, tier)} WHERE `.length));
}
