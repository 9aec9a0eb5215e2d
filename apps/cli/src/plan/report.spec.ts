import { estimate } from '#config';
import { report } from './report';

test('the report sets the time to drain beside the retention', () => {
  const result = estimate({
    meters: 60_000,
    fields: 1,
    intervalMinutes: 1,
    tierMinutes: [5],
    recollectMinutes: 30 * 1440,
    recollectMeters: 1000,
    rate: 5000,
    capacityPoints: 500_000,
    retentionMinutes: 7 * 1440,
  });
  expect(report(result, 5000)).toContain('3 hours; Pub/Sub keeps messages for 7 days');
});
