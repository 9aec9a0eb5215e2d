import { sleep } from './clock';
import { SharedTask } from './shared-task';
import { FakeClock } from '../../../test/support/fake-clock';

/** A task that takes 100 ms and gives the time at which it began. */
function timed(pauseMs: number, failsAtMs?: number) {
  const clock = new FakeClock();
  const task = async () => {
    const beganAtMs = clock.monotonicMs();
    await sleep(clock, 100);
    if (beganAtMs === failsAtMs) throw new Error('no reply');
    return beganAtMs;
  };
  return { clock, shared: new SharedTask(task, clock, pauseMs) };
}

test('callers who come during a run share the next one, which begins after the pause', async () => {
  const { clock, shared } = timed(500);
  const runs = [shared.next(), shared.next(), shared.next()];
  await clock.advance(300);
  runs.push(shared.next());
  await clock.advance(350);
  runs.push(shared.next());
  await clock.advance(1000);
  expect(await Promise.all(runs)).toEqual([0, 600, 600, 600, 1200]);
});

test('a recent result is used again until it is too old', async () => {
  const { clock, shared } = timed(0);
  const runs = [shared.recent(1000), shared.recent(0)];
  await clock.advance(1099);
  runs.push(shared.recent(1000));
  await clock.advance(1);
  runs.push(shared.recent(1000));
  expect([shared.lastResult, shared.ageMs]).toEqual([0, 1000]);
  await clock.advance(100);
  expect(await Promise.all(runs)).toEqual([0, 0, 0, 1100]);
});

test('a failure reaches only the callers of its own run', async () => {
  const { clock, shared } = timed(0, 0);
  const runs = Promise.allSettled([shared.next(), shared.next()]);
  await clock.advance(200);
  expect(await runs).toMatchObject([{ reason: new Error('no reply') }, { value: 100 }]);
});
