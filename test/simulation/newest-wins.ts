// Checks that a minute depends only on what was published, and not on how it was delivered.
import {
  decodeEvents,
  eventsOfJournal,
  JOURNAL_EVENT_KINDS,
  judgeRaised,
  type MeterEvent,
} from '#readings';
import { isPoisoned } from './ledger';
import type { Point } from './memory-database';
import { expectedMinute, type Version } from './minute-oracle';
import { sameValues } from './oracle';
import type { World } from './world';

interface Published {
  readonly point: Point;
  /** Where the manual says that the journal keeps it. */
  readonly nanoseconds: number;
  /** InfluxDB refused it or its job was cancelled, so it may or may not be stored. */
  readonly optional: boolean;
}

/**
 * The journal holds what was published and nothing else, and each minute is what the rule makes of
 * it. Only versions that tie within a tick leave a choice, which the journal shows.
 */
export function auditNewestWins(world: World): void {
  const { fields, journal } = world.scenario.settings.layout;
  const { mode, slotSeconds } = journal!;
  for (const [place, published] of publishedByMinute(world, slotSeconds)) {
    const { key, minute } = published[0].point;
    const stored = world.database.journal.series.get(key)?.get(minute);
    const times = new Set([...published.map((p) => p.nanoseconds), ...(stored?.keys() ?? [])]);
    fields.forEach((field, index) => {
      const versions: Version[] = [];
      for (const time of times) {
        const value = stored?.get(time)?.[index] ?? NaN;
        const tied = published.filter(
          ({ point, nanoseconds }) => nanoseconds === time && !Number.isNaN(point.values[index]),
        );
        const isRight = Number.isNaN(value)
          ? tied.every(({ optional }) => optional)
          : tied.some(({ point }) => point.values[index] === value);
        if (!isRight)
          world.complain('journal', `${field.name} of ${place} +${time} ns is ${value}`);
        if (Number.isNaN(value)) continue;
        const second = tied.at(0)?.point.second ?? 0;
        versions.push({ second, delay: (time - second * 1e9) / slotSeconds - 3600, value });
      }
      const got = world.database.get(0, key, minute)?.[index] ?? NaN;
      const want = expectedMinute(mode, field, versions);
      if (sameValues([want + 0], [got + 0])) return;
      world.complain('newest-wins', `${field.name} of ${place} is ${got}, not ${want}`);
    });
  }
  world.count(`journal ${mode}`);
}

/** The stored events of sums are those of the whole journal, and every other is taken back. */
export function auditJournalEvents(world: World): void {
  const { database, scenario, closedBefore } = world;
  const { layout } = scenario.settings;
  const { fields, journal } = layout;
  const describe = (events: MeterEvent[]): string =>
    events
      .filter(
        ({ kind, minute }) =>
          minute >= closedBefore && [...JOURNAL_EVENT_KINDS, 'resent-total'].includes(kind),
      )
      .map(({ kind, field, minute, amount }) => [kind, field, minute, amount].join(' '))
      .sort()
      .join(', ');
  for (const key of database.journal.series.keys()) {
    const all = { series: { key, deviceId: '' }, from: 0, to: Infinity };
    const points = database.journal.points(all);
    const raised = judgeRaised(layout, all.series, points, [...new Set(points.minutes)]);
    const want = describe([
      ...eventsOfJournal(journal!, all.series, points, 0, Infinity),
      ...raised.flatMap(({ event }) => event ?? []),
    ]);
    const got = describe(decodeEvents(fields, { ...all, ...database.rows('events', all) }));
    if (want !== '') world.count('journal event');
    if (got !== want) world.complain('exact', `the events of ${key} are [${got}], not [${want}]`);
  }
}

function publishedByMinute(world: World, slotSeconds: number): Map<string, Published[]> {
  const byMinute = new Map<string, Published[]>();
  for (const message of world.broker.messages) {
    for (const point of world.letterOf(message).points) {
      const { key, minute, second = 0 } = point;
      const sinceMs = message.publishTimeMs - (minute * 60 + second - 3600) * 1000;
      const nanoseconds = second * 1e9 + Math.floor((sinceMs * slotSeconds) / 1000);
      const optional = isPoisoned(point) || world.jobs.isCancelled(message);
      const place = `${key} at ${minute}`;
      byMinute.set(place, [...(byMinute.get(place) ?? []), { point, nanoseconds, optional }]);
    }
  }
  return byMinute;
}
