import { isMissing } from './access';
import { createBucket } from '../retention/buckets';
import type { InfluxClient } from '../http/client';
import { hasPolicies } from '../http/identity';
import { identifier } from '../http/influxql';
import { listPolicies } from '../retention/policy';
import { recordsOf } from '../http/results';
import type { Target } from '../http/target';

interface SetupResult {
  readonly outcome: 'exists' | 'created' | 'would-create' | 'skipped';
  readonly detail?: string;
}

/** What `sluice setup` does for one InfluxDB bucket. What it creates keeps points for ever. */
export async function setUpTarget(
  client: InfluxClient,
  target: Target,
  dryRun: boolean,
): Promise<SetupResult> {
  const { flavour } = await client.identify();
  if (!hasPolicies(flavour)) {
    const detail = `On InfluxDB ${flavour}, create it with InfluxDB's own tools, then run \`sluice check\``;
    return { outcome: 'skipped', detail };
  }
  if (flavour === '2.x' && !(await isMissing(client, target))) return { outcome: 'exists' };
  // A server whose version is unknown is taken for 1.x behind a proxy.
  const made = await (flavour === '2.x' ? createBucket : createDatabase)(client, target, dryRun);
  if (made.length === 0) return { outcome: 'exists' };
  return { outcome: dryRun ? 'would-create' : 'created', detail: made.join('; ') };
}

/** Gives the statements that it ran, or with `dryRun` would run. */
async function createDatabase(
  client: InfluxClient,
  target: Target,
  dryRun: boolean,
): Promise<string[]> {
  const { rp } = target;
  const db = identifier(target.db);
  const [databases] = await client.query(target, ['SHOW DATABASES']);
  const exists = recordsOf(databases).some(({ name }) => name === target.db);
  const statements = exists ? [] : [`CREATE DATABASE ${db}`];
  const policies = exists && rp ? await listPolicies(client, target) : [{ name: 'autogen' }];
  if (rp && !policies.some(({ name }) => name === rp)) {
    statements.push(
      `CREATE RETENTION POLICY ${identifier(rp)} ON ${db} DURATION INF REPLICATION 1`,
    );
  }
  if (!dryRun) await client.query(target, statements);
  return statements;
}
