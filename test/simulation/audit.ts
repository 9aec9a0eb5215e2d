import {
  decodeEvents,
  isOfRegister,
  isRegister,
  type Layout,
  type MeterEvent,
  type Tier,
} from '#readings';
import { bookRegisters } from '#registers';
import { windowStart } from './calendar';
import { isPoisoned, type Ledger } from './ledger';
import { expectedRollups, sameValues } from './oracle';
import type { World } from './world';

/** Every rollup equals the function of the stored minutes, and there is no other. */
export function auditRollups(world: World): void {
  const { database, scenario } = world;
  const { layout } = scenario.settings;
  const { resolutions } = layout;
  for (let tier = 1; tier < resolutions.length; tier++) {
    const length = resolutions[tier].minutes;
    const startOf = (minute: number): number => windowStart(scenario.place, length, minute);
    for (const [key, minutes] of database.tier(0)) {
      const expected = expectedRollups(minutes, layout, startOf);
      const stored = database.tier(tier).get(key);
      for (const start of new Set([...expected.keys(), ...(stored?.keys() ?? [])])) {
        const [want, got] = [expected.get(start), stored?.get(start)];
        if (sameValues(plain(layout, tier, want), plain(layout, tier, got))) continue;
        const within = (place: { tier: number; key: string; minute: number }): boolean =>
          place.key === key &&
          (typeof place.tier !== 'number' || place.tier <= tier) &&
          startOf(place.minute) === start;
        // A later reading can change a register's earlier steps, which a closed window keeps.
        if (start < world.closedBefore && layout.fields.some(isRegister)) continue;
        if (world.refusedRollup && within(world.refusedRollup)) continue;
        if (world.assumes('next-reading') && orphanedSteps(world).some(within)) {
          world.count('orphaned step');
          continue;
        }
        const values = `${got?.join('/') ?? 'missing'}, not ${want?.join('/') ?? 'absent'}`;
        world.complain('exact', `tier ${tier} of ${key} at ${start} is ${values}`);
      }
    }
  }
}

/** A register that books 0 is as good as none, since a value that was stored cannot be unset. */
function plain(
  { fields, resolutions }: Layout,
  tier: number,
  rollup?: readonly number[],
): number[] {
  const { columns } = resolutions[tier];
  return columns.map((_, at) => {
    const value = rollup?.[at] ?? NaN;
    return fields.at(at)?.fn === 'register' || at === columns.length - 1 ? value || 0 : value;
  });
}

/** The stored events of registers are those of the stored minutes, and every other is taken back. */
export function auditRegisterEvents(world: World): void {
  const { database, scenario } = world;
  const { layout } = scenario.settings;
  const describe = ({ kind, field, minute, from, to, amount, readings }: MeterEvent): string =>
    [kind, field, minute, from, to, amount, readings].join(' ');
  for (const key of database.tier(0).keys()) {
    const series = { key, deviceId: '' };
    const runOf = (tier: Tier) => ({
      series,
      ...database.rows(tier, { series, from: 0, to: Infinity }),
    });
    const want = bookRegisters(layout, runOf(0)).events.map(describe).sort().join(', ');
    const stored = decodeEvents(layout.fields, runOf('events'));
    const got = stored
      .filter(({ kind }) => isOfRegister(kind))
      .map(describe)
      .sort()
      .join(', ');
    if (want !== '') world.count('register event');
    if (got === want || world.refusedRollup?.key === key) continue;
    world.complain('exact', `the events of ${key} are [${got}], not [${want}]`);
  }
}

/**
 * Windows that a worker wrote for a register's next reading in the batch that it died in, and that
 * nobody has written since, because another worker's reading came between or replaced that one.
 */
function orphanedSteps({
  history,
  scenario,
}: World): { tier: number; key: string; minute: number }[] {
  const { fields, resolutions } = scenario.settings.layout;
  if (!fields.some(({ fn }) => fn === 'register')) return [];
  return history.flatMap(({ worker, tier, point: { key, minute }, orphaned }, index) => {
    if (!orphaned || typeof tier !== 'number' || tier === 0) return [];
    const startOf = (at: number): number =>
      windowStart(scenario.place, resolutions[tier].minutes, at);
    const rewritten = history
      .slice(index + 1)
      .some(
        (other) => other.tier === tier && other.point.key === key && other.point.minute === minute,
      );
    const minutes = history.filter((other) => other.tier === 0 && other.point.key === key);
    const between = minutes.some(
      (own) =>
        own.worker === worker &&
        own.point.minute < minute &&
        minutes.some(
          ({ worker: other, point }) =>
            other !== worker && point.minute > own.point.minute && startOf(point.minute) <= minute,
        ),
    );
    return between && !rewritten ? [{ tier, key, minute }] : [];
  });
}

/** For a lone worker that got each message once, and used one lane: the value received last is the one stored. */
export function auditLastWins(world: World, { receipts }: Ledger): void {
  const seen = new Set<string>();
  world.count('last wins');
  for (const { letter } of receipts.toReversed()) {
    for (const point of letter.points) {
      const { key, minute, values } = point;
      values.forEach((value, field) => {
        const cell = `field ${field} of ${key} at ${minute}`;
        if (Number.isNaN(value) || seen.has(cell)) return;
        seen.add(cell);
        const stored = world.database.get(0, key, minute)?.[field];
        if (stored === value || isPoisoned(point)) return;
        world.complain('last-wins', `${cell} is ${stored}, not ${value}`);
      });
    }
  }
}
