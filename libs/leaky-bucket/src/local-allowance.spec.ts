import fc from 'fast-check';
import { LocalAllowance } from './local-allowance';
import { FakeClock } from '../../../test/support/fake-clock';

interface Grant {
  atMs: number;
  points: number;
}

/** Asks for each batch in turn, after its pause, until it is all granted. */
async function drain(rate: number, burst: number, batches: { idleMs: number; points: number }[]) {
  const clock = new FakeClock();
  const allowance = new LocalAllowance(clock, rate, burst);
  const grants: Grant[] = [];
  for (const { idleMs, points } of batches) {
    await clock.advance(idleMs);
    let left = points;
    void (async () => {
      while (left > 0) {
        const granted = await allowance.acquire({ live: left, backfill: 0 });
        grants.push({ atMs: clock.monotonicMs(), points: granted });
        left -= granted;
      }
    })();
    await clock.advanceUntil(() => left === 0, Infinity);
  }
  return grants;
}

/** By how much the worst interval passes `rate × (T + burst) + 1`. */
function worstExcess(grants: Grant[], rate: number, burst: number) {
  let [worst, excess, lastMs] = [-Infinity, 0, 0];
  for (const { atMs, points } of grants) {
    excess = Math.max(0, excess - ((atMs - lastMs) / 1000) * rate) + points;
    worst = Math.max(worst, excess - rate * burst - 1);
    lastMs = atMs;
  }
  return worst;
}

describe('LocalAllowance', () => {
  test('no interval holds more than rate × (T + burst) + 1, whatever the traffic', async () => {
    const traffic = fc.array(fc.record({ idleMs: fc.nat(5000), seconds: fc.nat(20) }), {
      minLength: 1,
      maxLength: 6,
    });
    const rates = fc.constantFrom(0.5, 1, 7.3, 1000, 5000, 1_000_000);
    await fc.assert(
      fc.asyncProperty(rates, fc.constantFrom(0.05, 0.1, 2), traffic, async (rate, burst, all) => {
        const batches = all.map(({ idleMs, seconds }) => ({
          idleMs,
          points: Math.ceil((rate * seconds) / 10) + 1,
        }));
        expect(worstExcess(await drain(rate, burst, batches), rate, burst)).toBeLessThan(1e-4);
      }),
      { seed: 2, numRuns: 150 },
    );
  });

  test.each([0.5, 3, 1000, 1_000_000])('a backlog drains at the full rate of %d', async (rate) => {
    const grants = await drain(rate, 0.1, [{ idleMs: 0, points: rate * 20 }]);
    expect(grants.at(-1)!.atMs).toBeCloseTo(20_000, 0);
  });

  test('an idle hour is not banked', async () => {
    const grants = await drain(1000, 0.1, [{ idleMs: 3_600_000, points: 5000 }]);
    expect(grants[0].points).toBe(101);
    expect(grants.at(-1)!.atMs - grants[0].atMs).toBeCloseTo(4899, 0);
  });

  test('small requests are not rounded up', async () => {
    const singles = Array.from({ length: 50 }, () => ({ idleMs: 1, points: 1 }));
    expect((await drain(2.5, 0.1, singles)).at(-1)!.atMs).toBeCloseTo(20_000, 0);
  });

  test('a new rate ends a long wait, and an abort rejects one', async () => {
    const clock = new FakeClock();
    const allowance = new LocalAllowance(clock, 0.001, 0.1);
    const aborter = new AbortController();
    const aborted = allowance
      .acquire({ live: 1, backfill: 0 }, aborter.signal)
      .catch(() => 'aborted');
    let granted = 0;
    void allowance.acquire({ live: 1, backfill: 0 }).then((points) => (granted = points));
    await clock.advance(1000);
    aborter.abort();
    expect(await aborted).toBe('aborted');
    allowance.setRate(100);
    expect(await clock.advanceUntil(() => granted === 1, 1000)).toBe(true);
  });
});
