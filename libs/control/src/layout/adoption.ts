// What the stored points say of the settings. It is asked only of a database that has no record.
import { layoutOf } from '#config';
import { formatMinute, type Layout, Windows } from '#readings';
import type { RecordStore } from '#storage';
import type { ControlRecord } from '../record/control-record';
import { registersAmong, revised } from '../record/changes';
import type { RecordedLayout } from '../record/state';

export interface Evidence {
  /** Why the rollups cannot have been made with these settings. */
  readonly contradictions: string[];
  /** The tiers that are empty, although one beneath them is not. */
  readonly unbuilt: string[];
}

/** The time of a rollup that is off its tier's edges, if every sampled series has one. */
async function offEdgeMinute(
  records: RecordStore,
  { resolutions, zone }: Layout,
  tier: number,
): Promise<number | undefined> {
  const { minutes, columns } = resolutions[tier];
  const windows = new Windows(minutes, zone);
  // Rollups with no count of samples are another program's, and `sluice verify` reports those.
  const sampled = await records.sampleMinutes(tier, columns[columns.length - 1].name);
  const offEdge = sampled.map((times) => times.find((at) => windows.start(at) !== at));
  return offEdge.includes(undefined) ? undefined : offEdge.at(0);
}

export async function examineStored({ records, settings }: ControlRecord): Promise<Evidence> {
  const layout = layoutOf(settings);
  const { resolutions, zone } = layout;
  const filled = await Promise.all(resolutions.map((_, tier) => records.hasPoints(tier)));
  const evidence: Evidence = { contradictions: [], unbuilt: [] };
  for (const [tier, { name, measurement }] of resolutions.entries()) {
    if (tier === 0) continue;
    if (filled[tier]) {
      const minute = await offEdgeMinute(records, layout, tier);
      if (minute === undefined) continue;
      evidence.contradictions.push(
        `${measurement} has a rollup at ${formatMinute(minute)}, where no ${name} window starts with TIME_ZONE ${zone?.name ?? 'UTC'}`,
      );
    } else if (tier < resolutions.length - 1 && filled.includes(true, 1)) {
      evidence.contradictions.push(
        `ROLLUP_INTERVALS has ${name}, but ${measurement} is empty while other rollups are stored, so ${resolutions[tier + 1].measurement} would be built from too little`,
      );
    } else if (filled.slice(0, tier).includes(true)) {
      evidence.unbuilt.push(measurement);
    }
  }
  return evidence;
}

/**
 * The layout that a database with no record is taken to have. This release records before it rolls
 * up, so any register that has rollups there was booked by an earlier one, or by another program.
 */
export async function firstLayout(control: ControlRecord): Promise<RecordedLayout> {
  const wanted = await control.wanted();
  const { minutes, rollups } = wanted.buckets;
  const hasRollups = async (bucket: string, column?: string): Promise<boolean> => {
    const tiers = wanted.tiers
      .slice(1)
      .map((_, at) => control.records.hasPoints(at + 1, column, bucket));
    return (await Promise.all(tiers)).includes(true);
  };
  // Rollups that lie beside the minutes were made before INFLUXDB_ROLLUP_BUCKET was set.
  const home = rollups !== minutes && (await hasRollups(minutes)) ? minutes : rollups;
  const oldRegisters: string[] = [];
  for (const name of registersAmong(wanted.fields)) {
    if (await hasRollups(home, name)) oldRegisters.push(name);
  }
  return { ...revised([], wanted, 'complete'), buckets: { minutes, rollups: home }, oldRegisters };
}
