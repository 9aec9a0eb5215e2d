import { isMisconfigured, StoreError } from '#storage';
import type { InfluxClient } from '../http/client';
import { acceptsEmptyWrite } from '../http/errors';
import { qualified } from '../http/influxql';
import type { InfluxNode } from '../http/node';
import type { Target } from '../http/target';

/** The minutes' InfluxDB bucket, and the rollups' if that is another. */
export function targetsOf(node: InfluxNode): Target[] {
  const targets = node.layout.resolutions.map((_, tier) => node.targetOf(tier));
  return [...new Map(targets.map((target) => [target.name, target])).values()];
}

/** Makes a query that needs the right to read, and costs next to nothing. */
export async function probeRead(node: InfluxNode, target: Target): Promise<void> {
  const marks = qualified(target, node.layout.marksMeasurement);
  try {
    await node.client.query(target, [`SELECT "count" FROM ${marks} WHERE time > now() LIMIT 1`]);
  } catch (cause) {
    const onlyJournalReads = node.layout.journal && node.layout.resolutions.length === 1;
    if (!onlyJournalReads || !isMisconfigured(cause)) throw cause;
    const detail = `${cause.message}. The journal needs to read; an account that may only write needs JOURNAL=off`;
    throw new StoreError({ ...cause.failure, detail }, { cause });
  }
}

/** This asks with an empty write, because 2.x hides a bucket from queries that may not read it. */
export async function isMissing(client: InfluxClient, target: Target): Promise<boolean> {
  const reply = await client.write(target, '');
  if (reply.status === 403 || acceptsEmptyWrite(reply)) return false;
  const error = client.errorOf(reply, target);
  if (error.failure.missing) return true;
  throw error;
}
