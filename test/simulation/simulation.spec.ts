import { describeFailure, simulate } from './simulation';

const SEEDS = 300;

describe('the simulation', () => {
  it(`finds the promises kept in ${SEEDS} runs that meet every kind of fault`, async () => {
    const met = new Set<string>();
    for (let seed = 1; seed <= SEEDS; seed++) {
      const { violation, events } = await simulate(seed);
      if (violation) throw new Error(describeFailure(seed, violation));
      for (const event of Object.keys(events)) met.add(event);
    }
    expect([...met]).toEqual(
      expect.arrayContaining([
        ...['kill', 'stop', 'stall', 'joined copy', 'spilled', 'dead-lettered', 'waiting'],
        ...['write refused', 'write timed-out', 'write too-large', 'write unavailable'],
        ...['last wins', 'journal auto', 'journal 1m', 'journal 1s', 'cancelled', 'pause'],
        ...['closed period', 'journal event'],
      ]),
    );
  });

  it('repeats a seed exactly, traced or not', async () => {
    const [first, second]: string[][] = [[], []];
    const traced = await simulate(7, { trace: (line) => first.push(line) });
    await simulate(7, { trace: (line) => second.push(line) });
    expect(first.length).toBeGreaterThan(10);
    expect(second).toEqual(first);
    expect(await simulate(7)).toEqual(traced);
  });
});
