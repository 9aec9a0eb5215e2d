// Reads and drops a whole database, as `sluice test` does with the ones that it makes.
import type { InfluxClient } from '../http/client';
import type { Cell } from '../http/results';
import type { Target } from '../http/target';
import { identifier } from '../http/influxql';

export interface StoredField {
  readonly key: string;
  readonly value: NonNullable<Cell>;
  readonly isInteger: boolean;
}

interface StoredPoint {
  readonly measurement: string;
  readonly tags: Readonly<Record<string, string>>;
  readonly seconds: number;
  readonly fields: readonly StoredField[];
}

interface Listing {
  readonly buckets?: readonly { readonly id: string; readonly name: string }[];
}

/** Gives every point of every measurement, so the database must be small. */
export async function readEveryPoint(client: InfluxClient, target: Target): Promise<StoredPoint[]> {
  const [keys, stored] = await client.query(target, [
    'SHOW FIELD KEYS',
    'SELECT * FROM /./ GROUP BY *',
  ]);
  // A reply in JSON writes 1.0 as 1, so only the schema tells integers from floats.
  const integers = new Set(
    keys.flatMap(({ name = '', values = [] }) =>
      values.filter(([, type]) => type === 'integer').map(([key]) => `${name} ${String(key)}`),
    ),
  );
  return stored.flatMap(({ name = '', tags = {}, columns, values = [] }) =>
    values.map(([seconds, ...row]) => {
      const fields = row.flatMap((value, index) => {
        const key = columns[index + 1];
        return value === null ? [] : [{ key, value, isInteger: integers.has(`${name} ${key}`) }];
      });
      return { measurement: name, tags, seconds: Number(seconds), fields };
    }),
  );
}

/** InfluxDB 2.x has no DROP DATABASE. There the InfluxDB bucket goes, and its mapping with it. */
export async function dropDatabase(client: InfluxClient, target: Target): Promise<void> {
  const listed = await client.get(`/api/v2/buckets?name=${encodeURIComponent(target.name)}`);
  const { buckets } = (listed.status === 200 ? JSON.parse(listed.body) : {}) as Listing;
  const id = buckets?.find(({ name }) => name === target.name)?.id;
  if (id === undefined) {
    await client.query(target, [`DROP DATABASE ${identifier(target.db)}`]);
    return;
  }
  const reply = await client.delete(`/api/v2/buckets/${id}`);
  if (reply.status >= 300) throw client.errorOf(reply, target);
}
