import { StoreError } from '#storage';
import type { InfluxClient } from './client';
import { identify } from './identity';
import { identifier, measurementIn } from './influxql';
import type { InfluxNode } from './node';
import { readPolicy } from './policy';
import { recordsOf } from './results';
import type { Target } from './target';

// Each function gives one sentence per finding, and rejects with a `StoreError` if it cannot tell.

/** The minutes' InfluxDB bucket, and the rollups' if that is another. */
export function targetsOf(node: InfluxNode): Target[] {
  const targets = node.layout.resolutions.map((_, tier) => node.targetOf(tier));
  return [...new Map(targets.map((target) => [target.name, target])).values()];
}

const NAME = String.raw`"(?:[^"\\]|\\.)*"|[^\s."]*`;
const INTO = RegExp(
  String.raw` INTO (?:(${NAME})\.(?=(?:${NAME})\.))?(?:(${NAME})\.)?(${NAME}) FROM (.*)`,
);

const unquote = (name = ''): string => name.replace(/^"|"$/g, '').replace(/\\(.)/g, '$1');

/** The continuous queries that write into a rollup measurement. Only 1.x has any. */
export async function checkContinuousQueries(node: InfluxNode): Promise<string[]> {
  const rollups = node.layout.resolutions.slice(1).map(({ measurement }) => measurement);
  const { flavour } = await identify(node.client);
  if (rollups.length === 0 || (flavour !== '1.x' && flavour !== 'unknown')) return [];
  const target = node.targetOf(1);
  const [databases] = await node.client.query(target, ['SHOW CONTINUOUS QUERIES']);
  const [policies] = await node.client.query(target, [
    `SHOW RETENTION POLICIES ON ${identifier(target.db)}`,
  ]);
  const defaultRp = String(recordsOf(policies).find((row) => row.default)?.name);
  return databases.flatMap((database) =>
    recordsOf([database]).flatMap(({ name, query }) => {
      const [, db, rp, into, source = ''] = INTO.exec(String(query)) ?? [];
      if ((unquote(db) || database.name) !== target.db) return [];
      if ((unquote(rp) || defaultRp) !== (target.rp ?? defaultRp)) return [];
      // :MEASUREMENT stands for the name of each measurement that is read.
      const hit = rollups.find((rollup) =>
        into === ':MEASUREMENT' ? source.includes(rollup) : unquote(into) === rollup,
      );
      if (hit === undefined) return [];
      return `The continuous query ${String(name)} writes into ${hit}, and will overwrite exact rollups. Remove it with: DROP CONTINUOUS QUERY ${identifier(String(name))} ON ${identifier(database.name ?? '')}`;
    }),
  );
}

function kept(minutes: number): string {
  if (minutes === Infinity) return 'for ever';
  return minutes % 1440 === 0 ? `for ${minutes / 1440}d` : `for ${minutes / 60}h`;
}

/** Whether rollups expire before their minutes do. */
export async function checkRetention(node: InfluxNode): Promise<string[]> {
  const targets = targetsOf(node);
  if (targets.length === 1) return [];
  const [minutes, rollups] = await Promise.all(
    targets.map(async (target) => {
      const policy = await readPolicy(node.client, target);
      if (policy) return policy.keepMinutes;
      const detail = `does not tell the retention of ${target.name}`;
      throw node.client.error({ kind: 'misconfigured', detail });
    }),
  );
  if (rollups >= minutes) return [];
  return [
    `${targets[1].name} keeps rollups ${kept(rollups)}, but ${targets[0].name} keeps minutes ${kept(minutes)}, so a late reading can be stored and its rollup refused. Lengthen the retention of ${targets[1].name}, or change INFLUXDB_ROLLUP_BUCKET`,
  ];
}

/** On 2.x, the InfluxDB buckets that `/write` and `/query` cannot find. */
export async function checkMappings(node: InfluxNode): Promise<string[]> {
  const { flavour } = await identify(node.client);
  if (flavour !== '2.x' && flavour !== 'cloud') return [];
  const findings: string[] = [];
  for (const target of targetsOf(node)) {
    try {
      await probeRead(node, target);
    } catch (error) {
      if (!(error instanceof StoreError && /not found|no dbrp/.test(error.message))) throw error;
      findings.push(
        `${target.setting} (${target.name}) has no DBRP mapping that the token may read. Create one with: influx v1 dbrp create --db ${target.db} --rp ${target.rp ?? 'autogen --default'} --bucket-id BUCKET_ID`,
      );
    }
  }
  return findings;
}

/** A query that needs the right to read, and costs next to nothing. */
export async function probeRead(node: InfluxNode, target: Target): Promise<void> {
  const marks = measurementIn(target, node.layout.marksMeasurement);
  await node.client.query(target, [`SELECT "count" FROM ${marks} WHERE time > now() LIMIT 1`]);
}

/**
 * On 1.x, creates the database and the retention policy, where they are missing, to keep points
 * for ever. Gives the statements that it ran, or with `dryRun` would run.
 */
export async function createDatabase(
  client: InfluxClient,
  target: Target,
  { dryRun = false } = {},
): Promise<string[]> {
  const db = identifier(target.db);
  const has = async (show: string, name: string): Promise<boolean> =>
    recordsOf((await client.query(target, [show]))[0]).some((row) => row.name === name);
  const statements: string[] = [];
  const exists = await has('SHOW DATABASES', target.db);
  if (!exists) statements.push(`CREATE DATABASE ${db}`);
  const { rp } = target;
  if (rp && !(exists ? await has(`SHOW RETENTION POLICIES ON ${db}`, rp) : rp === 'autogen')) {
    statements.push(
      `CREATE RETENTION POLICY ${identifier(rp)} ON ${db} DURATION INF REPLICATION 1`,
    );
  }
  if (!dryRun) await client.query(target, statements);
  return statements;
}
