import { SluiceError } from '#common';
import { closedBeforeOf, INFLUX_SETTINGS, LAYOUT_SETTINGS, SCHEMA, type Settings } from '#config';
import { type ControlRecord, describeStored, storedFieldsOf, type StoredMeaning } from '#control';
import type { UnstoredFields } from '#influx';
import { LocalAllowance } from '#leaky-bucket';
import { hasComputedTiers, rollupShapeOf } from '#readings';
import type { ReconcileOptions } from '#rollup';
import type { AdminStore, Store } from '#storage';
import { type Reader, unstoredFieldsOf, withShards } from '#usage';

export const MAINTENANCE_SETTINGS = [
  ...INFLUX_SETTINGS,
  ...LAYOUT_SETTINGS,
  'CLOSED_BEFORE',
  'TAG_KEYS',
  'ROLLUP_FLUSH_INTERVAL_MS',
  'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE',
  'BUCKET_BURST_SECONDS',
] as const;
export type MaintenanceSettings = Pick<Settings, (typeof MAINTENANCE_SETTINGS)[number]>;

/** One InfluxDB node, as a command sees it under some settings. */
export interface Shard {
  readonly name: string;
  readonly settings: MaintenanceSettings;
  readonly reader: Reader;
  readonly store: Store;
  readonly admin: AdminStore;
  readonly control: ControlRecord;
  /** What its record said when it was opened. */
  readonly meaning: StoredMeaning;
  /** Why rollups cannot be made exact on this kind of server, if they cannot. */
  readonly rollupsUnsafe?: string;
  /** The measurements that hold data, but lack a field. It throws if the minutes lack them all. */
  unstoredFields(): Promise<UnstoredFields[]>;
}

/** Opens every shard for as long as `use` runs. Tests give one that opens nodes in memory. */
export type OpenShards = <T>(
  settings: MaintenanceSettings,
  use: (shards: readonly Shard[]) => Promise<T>,
) => Promise<T>;

export const openShards: OpenShards = (settings, use) =>
  withShards(settings, async (nodes) => {
    const shards = nodes.map(async (node): Promise<Shard> => {
      const { reader, store, control } = node;
      return {
        ...node,
        settings,
        meaning: await reader.paced(0, () => describeStored(control)),
        rollupsUnsafe: hasComputedTiers(reader.layout)
          ? (await store.identify()).rollupsUnsafe
          : undefined,
        unstoredFields: () => unstoredFieldsOf(node),
      };
    });
    return use(await Promise.all(shards));
  });

/** Throws if a server is one on which rollups cannot be made exact. */
export function checkRollupsAreSafe(shards: readonly Shard[]): void {
  const problem = shards.find(({ rollupsUnsafe }) => rollupsUnsafe)?.rollupsUnsafe;
  if (problem) throw new SluiceError('bad-settings', problem);
}

/** The ways in which the settings do not fit the record of any shard. */
export const misfitsOf = (shards: readonly Shard[]): string[] => [
  ...new Set(shards.flatMap(({ meaning }) => meaning.problems)),
];

/** How a shard's windows are judged while they keep their recorded meaning. */
export const recordedRules = ({ settings, meaning }: Shard): ReconcileOptions => ({
  closedBefore: closedBeforeOf(settings) ?? -Infinity,
  meaningFrom: meaning.meaningFrom,
  bookingFrom: meaning.bookingFrom,
  journal: true,
});

/** Lets a command's writes out at the leak rate. */
export const leakAllowance = ({ control, settings }: Shard): LocalAllowance =>
  new LocalAllowance(
    control.clock,
    settings.INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE,
    settings.BUCKET_BURST_SECONDS,
  );

/** A rollup that is deleted and built again must keep the fields that have left the settings. */
export function withFormerFields(shards: readonly Shard[]): MaintenanceSettings {
  const [{ settings }] = shards;
  const fields = [...settings.USAGE_FIELDS];
  for (const entry of shards.flatMap(({ meaning }) => meaning.layouts.flatMap(storedFieldsOf))) {
    const [field] = SCHEMA.USAGE_FIELDS.parse(entry.replace(':counter', ':register'));
    // Its name may have passed to another column, as `power_max` does to `power:mean+max`.
    const names = rollupShapeOf([...fields, field]).columns.map(({ name }) => name);
    if (new Set(names).size === names.length) fields.push(field);
  }
  return { ...settings, USAGE_FIELDS: fields };
}
