// What the manual says a minute is with the journal, worked out from the published messages alone.
import type { Field } from '#readings';
import { isPoisoned } from './ledger';
import { FOLD, sameValues } from './oracle';
import type { World } from './world';

interface Version {
  readonly publishTimeMs: number;
  readonly value: number;
  /** InfluxDB refused its point, and so may or may not have stored it. */
  readonly refused: boolean;
}

/** Each minute is its field's function over the newest published version of each of its slots. */
export function auditNewestWins(world: World): void {
  const { fields, journal } = world.scenario.settings.layout;
  const tickMs = 1000 / journal!.slotSeconds;
  const published = world.broker.messages.flatMap((message) =>
    world
      .letterOf(message)
      .points.map((point) => ({ point, publishTimeMs: message.publishTimeMs })),
  );
  for (const inMinute of groupsOf(
    published,
    ({ point }) => `${point.key} ${Math.floor(point.minute)}`,
  )) {
    const { key, minute } = inMinute[0].point;
    const slots = groupsOf(
      inMinute.toSorted((a, b) => a.point.minute - b.point.minute),
      ({ point }) => point.minute,
    );
    fields.forEach((field, index) => {
      const choices = slots.map((slot) =>
        possibleValues(
          slot.map(({ point, publishTimeMs }) => ({
            publishTimeMs,
            value: point.values[index],
            refused: isPoisoned(point),
          })),
          tickMs,
        ),
      );
      const stored = world.database.get(0, key, Math.floor(minute))?.[index] ?? NaN;
      const allowed = combinationsOf(choices).map((values) => minuteOf(field, values));
      if (allowed.some((value) => sameValues([value + 0], [stored + 0]))) return;
      world.complain(
        'newest-wins',
        `${field.name} of ${key} at ${minute} is ${stored}, not ${allowed.join(' or ')}`,
      );
    });
  }
  world.count(`journal of ${journal!.slotSeconds} s`);
}

/** There is one value, unless versions tie within a tick or a newer one was refused. */
function possibleValues(all: readonly Version[], tickMs: number): number[] {
  const versions = all.filter(({ value }) => !Number.isNaN(value));
  const newestMs = Math.max(...versions.flatMap((v) => (v.refused ? [] : v.publishTimeMs)));
  const values = versions.filter((v) => v.publishTimeMs > newestMs - tickMs).map((v) => v.value);
  return [...new Set(newestMs === -Infinity ? [NaN, ...values] : values)];
}

function minuteOf({ fn, int }: Field, slotValues: number[]): number {
  const values = slotValues.filter((value) => !Number.isNaN(value));
  if (values.length === 0) return NaN;
  const value = FOLD[fn === 'counter' || fn === 'register' ? 'last' : fn](values);
  return int ? Math.round(value) : value;
}

const combinationsOf = (choices: number[][]): number[][] =>
  choices.reduce<number[][]>(
    (heads, next) => heads.flatMap((head) => next.map((value) => [...head, value])),
    [[]],
  );

function groupsOf<T>(items: readonly T[], keyOf: (item: T) => unknown): T[][] {
  const groups = new Map<unknown, T[]>();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups.values()];
}
