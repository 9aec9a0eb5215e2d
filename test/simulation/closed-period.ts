import { windowStart } from './calendar';
import type { World } from './world';

/** Every stored minute and rollup that lies wholly before `CLOSED_BEFORE`, as text. */
function closedRows({ database, scenario, closedBefore }: World): Map<string, string> {
  const rows = new Map<string, string>();
  scenario.settings.layout.resolutions.forEach(({ minutes: length }, tier) => {
    const openFrom = windowStart(scenario.place, length, closedBefore);
    for (const [key, stored] of database.tier(tier)) {
      for (const [start, values] of stored) {
        if (start < openFrom) rows.set(`tier ${tier} of ${key} at ${start}`, values.join('/'));
      }
    }
  });
  return rows;
}

/** Notes what is closed now, and gives the audit that none of it has changed since. */
export function watchClosedPeriod(world: World): () => void {
  const before = closedRows(world);
  return () => {
    const after = closedRows(world);
    for (const place of new Set([...before.keys(), ...after.keys()])) {
      const [was, is] = [before.get(place) ?? 'absent', after.get(place) ?? 'absent'];
      if (was !== is) world.complain('closed', `${place} was ${was}, and is ${is}`);
    }
  };
}
