import { escapeMeasurement, type InfluxNode, measurementIn, recordsOf } from '#influx';

/**
 * Retention drops only the past, so a record dated 2200-01-01 outlives every policy. Each revision
 * is a second later than the last: none is rewritten, which InfluxDB 3 would not honour.
 */
const FIRST_REVISION_SECONDS = 7_258_118_400;

/** What a node says of itself. */
export interface Placement {
  /** `moving` lasts while a reshard is unfinished. `none` is as good as no record. */
  readonly state: 'settled' | 'moving' | 'retired' | 'none';
  readonly shard: string;
  /** The sorted list by which its devices were placed. A reshard changes it last of all. */
  readonly shards: readonly string[];
}

export interface PlacementRecord extends Placement {
  /** -1 where nothing was ever recorded. */
  readonly revision: number;
  /** Lets a writer recognise its own record. */
  readonly stamp: string;
}

const NO_RECORD: PlacementRecord = {
  state: 'none',
  shard: '',
  shards: [],
  revision: -1,
  stamp: '',
};

export const prefixOf = ({ layout }: InfluxNode): string =>
  layout.marksMeasurement.replace(/_writers$/, '');

const measurementOf = (node: InfluxNode): string => `${prefixOf(node)}_placement`;

export async function readPlacement(node: InfluxNode): Promise<PlacementRecord> {
  const target = node.targetOf(0);
  const [result] = await node.client.query(target, [
    `SELECT * FROM ${measurementIn(target, measurementOf(node))} WHERE time >= ${FIRST_REVISION_SECONDS}s`,
  ]);
  const row = recordsOf(result).at(-1);
  if (!row) return NO_RECORD;
  const text = (name: string): string => String(row[name] ?? '');
  return {
    state: text('state') as Placement['state'],
    shard: text('shard'),
    shards: String(row.shards ?? '').match(/[\w.-]+/g) ?? [],
    revision: Number(row.time) - FIRST_REVISION_SECONDS,
    stamp: text('stamp'),
  };
}

/** Shard names hold nothing that needs escaping. */
export async function writePlacement(
  node: InfluxNode,
  previous: PlacementRecord,
  change: Partial<PlacementRecord>,
): Promise<PlacementRecord> {
  const { state, shard, shards, stamp } = { ...previous, ...change };
  const revision = previous.revision + 1;
  const fields = `state="${state}",shard="${shard}",shards="${shards.join(',')}",stamp="${stamp}"`;
  const line = `${escapeMeasurement(measurementOf(node))} ${fields} ${FIRST_REVISION_SECONDS + revision}`;
  const reply = await node.client.write(node.targetOf(0), line);
  if (reply.status !== 204) throw node.client.errorOf(reply, node.targetOf(0));
  return { state, shard, shards, revision, stamp };
}

/** `names` is sorted. A lone node holds every device, whatever it is called. */
export function isSettledAs(record: Placement, name: string, names: readonly string[]): boolean {
  if (record.state !== 'settled') return false;
  if (names.length === 1) return record.shards.length === 1;
  return record.shard === name && record.shards.join() === names.join();
}
