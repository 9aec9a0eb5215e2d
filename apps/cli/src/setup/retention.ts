import { formatDuration } from '#config';
import { keepMinutesFor, type MaintenanceSettings, openShards } from '#maintenance';
import { type Step, step } from './step';

/** Lets the minutes expire on every shard. `earlier` are the steps that made the InfluxDB buckets. */
export function setUpRetention(
  settings: MaintenanceSettings,
  keepMinutes: number,
  dryRun: boolean,
  earlier: readonly Step[],
): Promise<Step> {
  const name = `${settings.INFLUXDB_BUCKET} keeps minutes for ${formatDuration(keepMinutes)}`;
  return step('retention', name, async () => {
    if (earlier.some(({ outcome }) => outcome !== 'exists' && outcome !== 'created')) {
      return {
        outcome: 'skipped',
        detail: 'It is checked and set once the InfluxDB buckets exist',
      };
    }
    const changes = await openShards(settings, async (shards) => {
      const setAll = (onlyLooks: boolean): Promise<boolean[]> =>
        Promise.all(shards.map((shard) => keepMinutesFor(shard, keepMinutes, onlyLooks)));
      // No shard is changed unless all of them can be.
      const planned = await setAll(true);
      return dryRun ? planned : setAll(false);
    });
    return {
      outcome: !changes.includes(true) ? 'exists' : dryRun ? 'would-set' : 'set',
      detail: `The rollups and the events stay. Every worker and command needs INFLUXDB_ROLLUP_BUCKET=${settings.INFLUXDB_ROLLUP_BUCKET ?? ''}`,
    };
  });
}
