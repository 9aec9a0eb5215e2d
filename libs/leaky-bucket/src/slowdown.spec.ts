import { LocalAllowance } from './local-allowance';
import { Slowdown } from './slowdown';
import { FakeClock } from '../../../test/support/fake-clock';

async function overloaded(rate: number, times: number) {
  const clock = new FakeClock();
  const allowance = new LocalAllowance(clock, rate, 1);
  const slowdown = new Slowdown(allowance, clock);
  for (let n = 0; n < times; n++) {
    slowdown.overloaded(rate);
    slowdown.overloaded(rate);
    await clock.advance(1000);
  }
  return { clock, allowance, slowdown };
}

describe('Slowdown', () => {
  test('halves the rate once for replies that come together', async () => {
    expect((await overloaded(1000, 2)).allowance.largestGrant).toBe(251);
  });

  test('climbs back by steps, within 20 s of good replies and not by waiting', async () => {
    const { clock, slowdown } = await overloaded(1600, 30);
    await clock.advance(60_000);
    const shares = [];
    for (let second = 0; second < 20; second++) {
      slowdown.succeeded();
      shares.push(slowdown.share);
      await clock.advance(1000);
    }
    expect(shares[0]).toBe(1 / 16);
    expect(shares[7]).toBeCloseTo(1 / 16 + 7 / 15);
    expect(shares[19]).toBe(1);
  });

  test('never slows to under a point a second', async () => {
    expect((await overloaded(4, 30)).slowdown.share).toBe(0.25);
    expect((await overloaded(0.5, 30)).slowdown.share).toBe(1);
  });
});
