import type { Lane } from '#leaky-bucket';
import type { PipelineStats, ShardStats } from '#pipeline';
import type { Subscriber } from '#pubsub';
import type { Diagnosis } from '../diagnosis/diagnoser';
import type { WorkerState } from '../diagnosis/state';
import type { PipelineEvents } from './pipeline-events';

export type Snapshot = WorkerState &
  Pick<PipelineEvents, 'deadLetters'> & { readonly diagnosis: Diagnosis };

/** Finds the series of one metric in a snapshot. Each is its labels' values, and its own value. */
export interface Reader {
  readonly labelNames: readonly string[];
  readonly read: (snapshot: Snapshot) => (readonly [readonly string[], number])[];
}

type NumberKey<T> = { [Key in keyof T]: T[Key] extends number ? Key : never }[keyof T];

export function single(read: (snapshot: Snapshot) => number): Reader {
  return { labelNames: [], read: (snapshot) => [[[], read(snapshot)]] };
}

export const total = (key: NumberKey<PipelineStats>): Reader => single((stats) => stats[key]);

export function per(label: string, read: (snapshot: Snapshot) => [string, number][]): Reader {
  return { labelNames: [label], read: (now) => read(now).map(([key, value]) => [[key], value]) };
}

export function perLane(key: NumberKey<PipelineStats['lanes'][Lane]>, divisor = 1): Reader {
  return per('lane', ({ lanes }) => Object.entries(lanes).map(([n, l]) => [n, l[key] / divisor]));
}

export function perShard(key: NumberKey<ShardStats>): Reader {
  return per('shard', ({ shards }) => shards.map((shard) => [shard.name, shard[key]]));
}

export function perSource(key: NumberKey<Subscriber>): Reader {
  return per('source', ({ subscribers }) =>
    subscribers.map((subscriber, index) => [index === 0 ? 'main' : 'backfill', subscriber[key]]),
  );
}
