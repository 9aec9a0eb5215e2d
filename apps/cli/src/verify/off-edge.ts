import { identifier, literal } from '#influx';
import { formatMinute, type Layout, type Windows } from '#readings';
import type { Range } from '../walk/range';
import type { StoredSeries } from '../walk/series';
import type { Walker } from '../walk/walker';
import { isRepairable, type Stamp, type WindowFinding } from './findings';

/**
 * Holds every repair of a series that has off-edge rollups in the range, or reaching into it: a
 * second set beside them would count twice. A repair in any tier goes on into those above, and is
 * built from those below, so no tier is spared. Gives the stamps that stand in the way.
 */
export async function holdBesideOffEdge(
  walker: Walker,
  windows: readonly Windows[],
  all: readonly StoredSeries[],
  findings: readonly WindowFinding[],
  { from }: Range,
): Promise<Stamp[]> {
  const repairable = findings.filter(isRepairable);
  if (repairable.length === 0) return [];
  const keys = new Set(repairable.map(({ series }) => series.key));
  const deviceIds = [...new Set(repairable.map(({ series }) => series.deviceId))];
  const held = new Set<string>();
  const stamps: Stamp[] = [];
  for (let tier = 1; tier < windows.length; tier++) {
    const windowBefore = { from: windows[tier].start(from - 1), to: from };
    const earlier = await walker.read(tier, deviceIds, windowBefore);
    for (const run of [...earlier, ...all.flatMap(({ tiers }) => tiers[tier] ?? [])]) {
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

/** Deletes the points of that minute, but for one that is exactly on a window's start. */
export function deleteStatement(
  { resolutions, deviceTag }: Layout,
  windows: readonly Windows[],
  { tier, minute }: Stamp,
  only: readonly string[] | undefined,
): string {
  const after = windows[tier].start(minute) === minute ? '>' : '>=';
  const devices = only?.map((id) => `${identifier(deviceTag)} = ${literal(id)}`).join(' OR ');
  const time = `time ${after} '${formatMinute(minute)}' AND time < '${formatMinute(minute + 1)}'`;
  return `DELETE FROM ${identifier(resolutions[tier].measurement)} WHERE ${devices ? `(${devices}) AND ` : ''}${time}`;
}
