import { type MigrationPlan, RebuildSummary } from '#maintenance';
import { describePlan } from './report';

test.each([
  [true, 3, 'Totals may move in 3 windows that cannot be compared'],
  [true, 0, "No series' total moves."],
  [false, 3, "No series' total moves."],
])('with a new function (%s) and %i windows uncompared: %s', (changesMeaning, uncompared, said) => {
  const plan = { changes: [], abandoned: [], rebuilds: true, changesMeaning };
  const counts = { devices: 1, added: 3, rewritten: 0, deleted: 0, uncompared };
  const preview = Object.assign(new RebuildSummary(), counts);
  const lines = describePlan(plan as unknown as MigrationPlan, preview, undefined);
  expect(lines.slice(1)).toEqual([expect.stringContaining(said)]);
});
