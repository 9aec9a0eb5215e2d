// What the stored points say of the settings, for a database that has no layout record.
import { formatMinute, Windows } from '#readings';
import { field, measurementOf } from '../read/influxql';
import type { InfluxNode } from '../node';
import { hasPoints } from '../read/schema';

const SAMPLED_SERIES = 5;
/** Days are the likeliest to move, and two zones may agree for half of the year. */
const SAMPLED_ROLLUPS = 400;

export interface Evidence {
  /** Why the rollups cannot have been made with these settings. */
  readonly contradictions: string[];
  /** The tiers that are empty, although one beneath them is not. */
  readonly unbuilt: string[];
}

/** The time of a rollup that is off its tier's edges, if every sampled series has one. */
async function offEdgeMinute(node: InfluxNode, tier: number): Promise<number | undefined> {
  const { minutes, columns } = node.layout.resolutions[tier];
  const windows = new Windows(minutes, node.layout.zone);
  // Rollups with no count of samples are another program's, and `sluice verify` reports those.
  const samples = field(columns[columns.length - 1].name);
  const [result] = await node.client.query(node.targetOf(tier), [
    `SELECT ${samples} FROM ${measurementOf(node, tier)} GROUP BY * ORDER BY time DESC LIMIT ${SAMPLED_ROLLUPS} SLIMIT ${SAMPLED_SERIES}`,
  ]);
  const offEdge = result.map(({ values = [] }) =>
    values.map(([seconds]) => Number(seconds) / 60).find((at) => windows.start(at) !== at),
  );
  return offEdge.includes(undefined) ? undefined : offEdge.at(0);
}

export async function examineStored(node: InfluxNode): Promise<Evidence> {
  const { resolutions, zone } = node.layout;
  const filled = await Promise.all(resolutions.map((_, tier) => hasPoints(node, tier)));
  const evidence: Evidence = { contradictions: [], unbuilt: [] };
  for (const [tier, { name, measurement }] of resolutions.entries()) {
    if (tier === 0) continue;
    if (filled[tier]) {
      const minute = await offEdgeMinute(node, tier);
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
