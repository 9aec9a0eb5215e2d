import type { AllowanceState } from '#fleet';
import type { Lane } from '#leaky-bucket';
import type { PipelineStats, ShardStats } from '#pipeline';
import type { Dependency } from '../health';
import type { Sample } from './histogram';
import type { Tally } from './tally';

/** What one scrape is answered from, all taken at one moment. */
export interface Snapshot {
  readonly stats: PipelineStats;
  readonly tally: Tally;
  readonly dependencies: readonly Dependency[];
  readonly subscribers: readonly { readonly failedAcks: number; readonly streamsOpened: number }[];
  readonly fleet: AllowanceState | undefined;
}

/** A number is one sample without labels. */
type Read = (snapshot: Snapshot) => number | Sample[];

export interface Family {
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly name: string;
  readonly help: string;
  readonly read: Read;
}

const family =
  (type: Family['type']) =>
  (name: string, help: string, read: Read): Family => ({
    type,
    name: `sluice_${name}`,
    help,
    read,
  });

export const counter = family('counter');
export const gauge = family('gauge');
export const histogram = family('histogram');

export const LANES: readonly Lane[] = ['live', 'backfill'];

/** One sample for each entry, with its key as the label's value. */
export function by(
  label: string,
  values: Readonly<Record<string, number>>,
  others: Sample['labels'] = {},
): Sample[] {
  return Object.entries(values).map(([key, value]) => ({
    labels: { ...others, [label]: key },
    value,
  }));
}

export function perLane(read: (stats: PipelineStats['lanes'][Lane]) => number): Read {
  return ({ stats }) => LANES.map((lane) => ({ labels: { lane }, value: read(stats.lanes[lane]) }));
}

export function perShard(read: (stats: ShardStats) => number): Read {
  return ({ stats }) => stats.shards.map((s) => ({ labels: { shard: s.name }, value: read(s) }));
}

export function perSource(read: (subscriber: Snapshot['subscribers'][number]) => number): Read {
  return ({ subscribers }) =>
    subscribers.map((subscriber, index) => ({
      labels: { source: index === 0 ? 'main' : 'backfill' },
      value: read(subscriber),
    }));
}
