import type { AckSender } from './ack-sender';
import { Leases } from './leases';
import { FakeClock } from '../../../test/support/fake-clock';

const HOUR_MS = 3_600_000;

test('the longest lease is counted from the end of a pause, however long that was', async () => {
  const clock = new FakeClock();
  const sender = { extend: () => Promise.resolve() } as unknown as AckSender;
  let maxLeaseSeconds = 3600;
  const lease = new Leases(sender, 600_000, clock, () => maxLeaseSeconds).begin();
  lease.hold('ack id', 1);
  const isHeldAfter = async (hours: number) => {
    await clock.advance(hours * HOUR_MS);
    return lease.endsAtMs > clock.monotonicMs();
  };
  maxLeaseSeconds = Infinity;
  expect(await isHeldAfter(5)).toBe(true);
  maxLeaseSeconds = 3600;
  expect(await isHeldAfter(0.9)).toBe(true);
  expect(await isHeldAfter(0.4)).toBe(false);
});
