import { formatMinute, resolutionOf, type Tier } from '#readings';
import type { Range } from '#storage';
import { identifier, literal, measurementOf } from '../read/influxql';
import type { InfluxNode } from '../node';
import { isNonDefaultMapping } from './policy';
import { postQuery } from '../http/query';
import { parseResults } from '../http/results';

/** The tier's measurement, as a `DELETE` must name it. 1.x allows no retention policy there. */
async function measurementToDelete(node: InfluxNode, tier: Tier): Promise<string> {
  return (await isNonDefaultMapping(node.client, node.targetOf(tier)))
    ? measurementOf(node, tier)
    : identifier(resolutionOf(node.layout, tier).measurement);
}

/** Deletes the points that meet a condition. On 1.x that reaches every policy of the database. */
export async function deleteWhere(node: InfluxNode, tier: Tier, condition: string): Promise<void> {
  const { client } = node;
  const target = node.targetOf(tier);
  const statement = `DELETE FROM ${await measurementToDelete(node, tier)} WHERE ${condition}`;
  // A DELETE that is abandoned stops part-way on 2.x, and goes on unseen on 1.12.
  const body = await postQuery(client, target, statement, { chunked: 'true' }, { patient: true });
  // 2.x answers a DELETE with no result at all, so only a look at what is left proves it.
  const results = body.trim() === '' ? [] : parseResults(body, 1, target);
  if (!Array.isArray(results)) throw client.error(results);
  const look = `SELECT * FROM ${measurementOf(node, tier)} WHERE ${condition} LIMIT 1`;
  const [left] = await client.query(target, [look]);
  if (left.length === 0) return;
  const detail = `still holds points in ${target.name} after a DELETE. Stop whatever writes them there, and try again`;
  throw client.error({ kind: 'misconfigured', detail });
}

/** InfluxQL that deletes a range from the node's tier 0, for an operator to read and run. */
export async function deleteStatement(
  node: InfluxNode,
  { from, to, keepsFirstInstant }: Range & { readonly keepsFirstInstant: boolean },
  deviceIds: readonly string[] | undefined,
): Promise<string> {
  const tag = identifier(node.layout.deviceTag);
  const devices = deviceIds?.map((id) => `${tag} = ${literal(id)}`).join(' OR ');
  const time = `time ${keepsFirstInstant ? '>' : '>='} '${formatMinute(from)}' AND time < '${formatMinute(to)}'`;
  return `DELETE FROM ${await measurementToDelete(node, 0)} WHERE ${devices ? `(${devices}) AND ` : ''}${time}`;
}
