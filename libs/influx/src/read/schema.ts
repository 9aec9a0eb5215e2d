// What a server holds: its measurements, and their tags and fields.
import { tagsOf } from '#readings';
import type { FieldTypes } from '#storage';
import type { InfluxClient } from '../http/client';
import { field, identifier, qualified } from '../http/influxql';
import type { InfluxMeasurement, InfluxNode } from '../http/node';
import { isNonDefaultMapping } from '../retention/policy';
import { type Cell, recordsOf } from '../http/results';
import type { Target } from '../http/target';

async function ask(
  { client, target, name }: InfluxMeasurement,
  verb: string,
  rest = '',
): Promise<Record<string, Cell>[]> {
  const statement = `${verb} FROM ${qualified(target, name)}${rest}`;
  return recordsOf((await client.query(target, [statement]))[0]);
}

/** On 1.x this includes the measurements of the database's other retention policies. */
export async function listMeasurements(client: InfluxClient, target: Target): Promise<string[]> {
  const on = (await isNonDefaultMapping(client, target))
    ? ` ON ${identifier(target.db)}.${identifier(target.rp ?? '')}`
    : '';
  const [result] = await client.query(target, [`SHOW MEASUREMENTS${on}`]);
  return recordsOf(result).map(({ name }) => String(name));
}

export async function fieldTypes(measurement: InfluxMeasurement): Promise<FieldTypes> {
  const types = new Map<string, string[]>();
  for (const { fieldKey, fieldType } of await ask(measurement, 'SHOW FIELD KEYS')) {
    const name = String(fieldKey);
    types.set(name, [...(types.get(name) ?? []), String(fieldType)]);
  }
  return types;
}

/** The tags of every series. On 2.x no other listing of tags heeds the retention policy. */
export async function listSeries(
  measurement: InfluxMeasurement,
): Promise<Record<string, string>[]> {
  const rows = await ask(measurement, 'SHOW SERIES');
  // A key begins with the measurement, in which a comma is escaped.
  return rows.map(({ key }) => tagsOf(String(key).replace(/^(\\.|[^,\\])*,?/, '')));
}

export async function tagKeys(measurement: InfluxMeasurement): Promise<string[]> {
  if (await isNonDefaultMapping(measurement.client, measurement.target)) {
    return [
      ...new Set((await listSeries(measurement)).flatMap((tags) => Object.keys(tags))),
    ].sort();
  }
  return (await ask(measurement, 'SHOW TAG KEYS')).map(({ tagKey }) => String(tagKey));
}

export async function hasPoints(measurement: InfluxMeasurement, column?: string): Promise<boolean> {
  return (await ask(measurement, `SELECT ${column ? field(column) : '*'}`, ' LIMIT 1')).length > 0;
}

/** `MEASUREMENT_PREFIX`, after which Sluice names the measurements that it keeps for itself. */
export const prefixOf = ({ layout }: InfluxNode): string =>
  layout.marksMeasurement.replace(/_writers$/, '');
