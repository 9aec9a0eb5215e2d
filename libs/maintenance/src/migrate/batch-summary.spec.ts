import { createLayout, type Windows } from '#readings';
import { BatchSummary } from './batch-summary';
import type { Unit } from './survey';

const point = (tier: number, stored: number | undefined, expected: number) => ({
  tier,
  minute: 0,
  stored: stored === undefined ? undefined : [stored, 1],
  expected: [expected, 1],
});

test.each([
  ['every tier is new', [point(1, undefined, 6)], 1, 0],
  ['there is no tier', [], 1, 0],
  ['only the minutes are stored', [point(0, 6, 6), point(1, undefined, 6)], 1, 0],
  ['a part of the tier is stored', [point(1, 6, 6), point(1, undefined, 6)], 1, 0],
  ['a finer tier is stored', [point(1, 40, 6), point(2, undefined, 6)], 0, 1],
  ['nothing changes', [point(1, 6, 6)], 0, 0],
])('counts what cannot be compared, and what moves, when %s', (_, points, uncompared, moved) => {
  const counts = { devices: 0, added: 0, rewritten: 0, deleted: 0, uncompared: 0 };
  const summary = { ...counts, moved: [], left: [] };
  const windows = [1, 5, 60].map((length) => ({ end: (minute: number) => minute + length }));
  const batch = new BatchSummary(summary, createLayout(), windows as unknown as Windows[]);
  batch.add({ stored: { series: { key: 'm' } }, points, offEdge: [] } as unknown as Unit);
  batch.finish();
  expect([summary.uncompared, summary.moved.length]).toEqual([uncompared, moved]);
});
