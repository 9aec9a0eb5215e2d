import { RetentionWatch } from './retention';
import { FakeClock } from '../../../test/support/fake-clock';

const HOUR_MS = 3_600_000;

function watching(retentionMs: number | undefined) {
  const clock = new FakeClock();
  const held = { sentAtMs: Infinity };
  const log = { debug: jest.fn(), info: jest.fn(), warn: jest.fn(), error: jest.fn() };
  const readRetentionMs = jest.fn(() => Promise.resolve(retentionMs));
  const oldestSentAtMs = () => held.sentAtMs;
  const watch = new RetentionWatch({
    subscription: 'spill',
    oldestSentAtMs,
    readRetentionMs,
    clock,
    log,
  });
  void watch.watch(new AbortController().signal);
  return { clock, held, log, readRetentionMs, watch };
}

test('warns once half of the retention is used, and no longer when the messages are gone', async () => {
  const { clock, held, log, watch } = watching(HOUR_MS);
  held.sentAtMs = clock.wallMs();
  await clock.advance(HOUR_MS * 0.49);
  expect(watch.warning).toBeUndefined();
  await clock.advance(HOUR_MS * 0.02);
  expect(watch.warning).toContain('have waited 31 minutes, and Pub/Sub deletes them after 60 min');
  expect(log.warn).toHaveBeenCalledTimes(1);
  held.sentAtMs = Infinity;
  await clock.advance(10_000);
  expect(watch.warning).toBeUndefined();
});

test('assumes the default retention, and says so, where the account may not ask', async () => {
  const { clock, held, watch } = watching(undefined);
  held.sentAtMs = clock.wallMs() - 96 * HOUR_MS;
  await clock.advance(10_000);
  expect(watch.warning).toContain('4 days, and Pub/Sub deletes them after 7 days by default');
});

test('asks Pub/Sub nothing while messages are fresh', async () => {
  const { clock, held, readRetentionMs } = watching(HOUR_MS);
  held.sentAtMs = clock.wallMs();
  await clock.advance(240_000);
  expect(readRetentionMs).not.toHaveBeenCalled();
});
