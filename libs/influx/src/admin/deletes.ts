import { formatMinute } from '#readings';
import type { Range } from '#storage';
import { identifier, literal, qualified } from '../http/influxql';
import type { InfluxMeasurement } from '../http/node';
import { isNonDefaultMapping } from '../retention/policy';
import { parseResults } from '../http/results';

/** A measurement, as a `DELETE` must name it. 1.x allows no retention policy there. */
async function nameToDelete({ client, target, name }: InfluxMeasurement): Promise<string> {
  return (await isNonDefaultMapping(client, target)) ? qualified(target, name) : identifier(name);
}

/** Deletes the points that meet a condition. On 1.x that reaches every policy of the database. */
export async function deleteWhere(
  measurement: InfluxMeasurement,
  condition: string,
): Promise<void> {
  const { client, target, name } = measurement;
  const statement = `DELETE FROM ${await nameToDelete(measurement)} WHERE ${condition}`;
  // A DELETE that is abandoned stops part-way on 2.x, and goes on unseen on 1.12.
  const body = await client.postQuery(target, statement, { chunked: 'true' }, { patient: true });
  // 2.x answers a DELETE with no result at all, so only a look at what is left proves it.
  const results = body.trim() === '' ? [] : parseResults(body, 1, target);
  if (!Array.isArray(results)) throw client.error(results);
  const look = `SELECT * FROM ${qualified(target, name)} WHERE ${condition} LIMIT 1`;
  const [left] = await client.query(target, [look]);
  if (left.length === 0) return;
  const detail = `still holds points in ${target.name} after a DELETE. Stop whatever writes them there, and try again`;
  throw client.error({ kind: 'misconfigured', detail });
}

/** InfluxQL that deletes a range, for an operator to read and run. */
export async function deleteStatement(
  measurement: InfluxMeasurement,
  { from, to, keepsFirstInstant }: Range & { readonly keepsFirstInstant: boolean },
  deviceIds: readonly string[] | undefined,
): Promise<string> {
  const tag = identifier(measurement.deviceTag);
  const devices = deviceIds?.map((id) => `${tag} = ${literal(id)}`).join(' OR ');
  const time = `time ${keepsFirstInstant ? '>' : '>='} '${formatMinute(from)}' AND time < '${formatMinute(to)}'`;
  return `DELETE FROM ${await nameToDelete(measurement)} WHERE ${devices ? `(${devices}) AND ` : ''}${time}`;
}
