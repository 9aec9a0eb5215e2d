import { simulateHistory } from './history';

const SEEDS = 60;

it(`never replaces a stored window by one computed from less, in ${SEEDS} histories`, async () => {
  const all = new Set<string>();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const { violation, met } = await simulateHistory(seed);
    if (violation) throw new Error(violation);
    for (const thing of met) all.add(thing);
  }
  expect([...all]).toEqual(
    expect.arrayContaining([
      ...['earlier release', 'migrate', 'seam', 'delete', 'delete refused'],
      ...['repaired', 'minutes left out', 'event'],
    ]),
  );
}, 120_000);
