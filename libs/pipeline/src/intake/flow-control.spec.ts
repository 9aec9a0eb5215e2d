import { flowControlFor } from './flow-control';

describe('flow control', () => {
  test('follows the smaller of the capacity and the rate', () => {
    const messages = (capacityPoints: number, rate: number) =>
      flowControlFor({ capacityPoints, rate }).maxMessages;
    expect([messages(500_000, 5000), messages(500_000, 50), messages(300, 5000)]).toEqual([
      20_000, 500, 300,
    ]);
  });

  test.each([50, 1000, 1e6])('leases outlast a full bucket at a fifth of rate %d', (rate) => {
    const { maxLeaseSeconds } = flowControlFor({ capacityPoints: 500_000, rate });
    expect(maxLeaseSeconds).toBeGreaterThan(500_000 / (rate / 5));
  });
});
