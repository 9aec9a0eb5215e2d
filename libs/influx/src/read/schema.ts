// What a server holds: its measurements, and their tags and fields.
import { tagsOf, type Tier } from '#readings';
import type { FieldTypes } from '#storage';
import type { InfluxClient } from '../http/client';
import { identifier, measurementOf } from './influxql';
import type { InfluxNode } from '../node';
import { isNonDefaultMapping } from '../admin/policy';
import { type Cell, recordsOf } from '../http/results';
import type { Target } from '../http/target';

export type { FieldTypes };

async function ask(
  node: InfluxNode,
  tier: Tier,
  verb: string,
  rest = '',
): Promise<Record<string, Cell>[]> {
  const statement = `${verb} FROM ${measurementOf(node, tier)}${rest}`;
  return recordsOf((await node.client.query(node.targetOf(tier), [statement]))[0]);
}

/** On 1.x this includes the measurements of the database's other retention policies. */
export async function listMeasurements(client: InfluxClient, target: Target): Promise<string[]> {
  const on = (await isNonDefaultMapping(client, target))
    ? ` ON ${identifier(target.db)}.${identifier(target.rp ?? '')}`
    : '';
  const [result] = await client.query(target, [`SHOW MEASUREMENTS${on}`]);
  return recordsOf(result).map(({ name }) => String(name));
}

export async function fieldTypes(node: InfluxNode, tier: Tier): Promise<FieldTypes> {
  const types = new Map<string, string[]>();
  for (const { fieldKey, fieldType } of await ask(node, tier, 'SHOW FIELD KEYS')) {
    const name = String(fieldKey);
    types.set(name, [...(types.get(name) ?? []), String(fieldType)]);
  }
  return types;
}

/** The tags of every series. On 2.x no other listing of tags heeds the retention policy. */
export async function listSeries(node: InfluxNode, tier: Tier): Promise<Record<string, string>[]> {
  const rows = await ask(node, tier, 'SHOW SERIES');
  // A key begins with the measurement, in which a comma is escaped.
  return rows.map(({ key }) => tagsOf(String(key).replace(/^(\\.|[^,\\])*,?/, '')));
}

export async function tagKeys(node: InfluxNode, tier: Tier): Promise<string[]> {
  if (await isNonDefaultMapping(node.client, node.targetOf(tier))) {
    return [...new Set((await listSeries(node, tier)).flatMap((tags) => Object.keys(tags)))].sort();
  }
  return (await ask(node, tier, 'SHOW TAG KEYS')).map(({ tagKey }) => String(tagKey));
}

export async function hasPoints(node: InfluxNode, tier: Tier): Promise<boolean> {
  return (await ask(node, tier, 'SELECT *', ' LIMIT 1')).length > 0;
}

/** `MEASUREMENT_PREFIX`, after which Sluice names the measurements that it keeps for itself. */
export const prefixOf = ({ layout }: InfluxNode): string =>
  layout.marksMeasurement.replace(/_writers$/, '');
