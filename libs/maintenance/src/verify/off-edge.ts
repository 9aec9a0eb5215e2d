import { identifier, literal, measurementToDelete } from '#influx';
import { formatMinute } from '#readings';
import { devicesOf, type Piece, type ShardReader } from '#usage';
import { isRepairable, type WindowFinding } from './findings';

/** The time of a rollup that is not stamped with a window's start. */
export type Stamp = Pick<WindowFinding, 'tier' | 'minute'>;

/**
 * Holds every repair of a series that has off-edge rollups in the piece, or reaching into it: a
 * second set beside them would count twice. A repair in any tier goes on into those above, and is
 * built from those below, so no tier is spared. Gives the stamps that stand in the way.
 */
export async function holdBesideOffEdge(
  reader: ShardReader,
  { from, series }: Piece,
  findings: readonly WindowFinding[],
): Promise<Stamp[]> {
  const { windows } = reader;
  const repairable = findings.filter(isRepairable);
  if (repairable.length === 0) return [];
  const keys = new Set(repairable.map(({ series }) => series.key));
  const deviceIds = devicesOf(repairable);
  const held = new Set<string>();
  const stamps: Stamp[] = [];
  for (let tier = 1; tier < windows.length; tier++) {
    const windowBefore = { from: windows[tier].start(from - 1), to: from };
    const earlier = await reader.read(tier, deviceIds, windowBefore);
    for (const run of [...earlier, ...series.flatMap(({ tiers }) => tiers[tier] ?? [])]) {
      if (!keys.has(run.series.key)) continue;
      for (const minute of run.minutes.filter((at) => windows[tier].start(at) !== at)) {
        held.add(run.series.key);
        stamps.push({ tier, minute });
      }
    }
  }
  for (const finding of repairable) if (held.has(finding.series.key)) finding.held = 'off-edge';
  return stamps;
}

/** InfluxQL that deletes the points of a stamp's minute, except one exactly on a window's start. */
export async function deleteStatement(
  reader: ShardReader,
  { tier, minute }: Stamp,
  only: readonly string[] | undefined,
): Promise<string> {
  const {
    layout: { deviceTag },
    windows,
    store,
  } = reader;
  const measurement = await reader.paced(0, () => measurementToDelete(store, tier));
  const after = windows[tier].start(minute) === minute ? '>' : '>=';
  const devices = only?.map((id) => `${identifier(deviceTag)} = ${literal(id)}`).join(' OR ');
  const time = `time ${after} '${formatMinute(minute)}' AND time < '${formatMinute(minute + 1)}'`;
  return `DELETE FROM ${measurement} WHERE ${devices ? `(${devices}) AND ` : ''}${time}`;
}
