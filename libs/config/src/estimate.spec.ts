import { COSTS } from './costs';
import { estimate, type Workload } from './estimate';

const DAY = 1440;
const workload: Workload = {
  meters: 60_000,
  fields: 1,
  intervalMinutes: 1,
  tierMinutes: [5],
  recollectMinutes: 30 * DAY,
  recollectMeters: 1000,
  rate: 5000,
  capacityPoints: 500_000,
  retentionMinutes: 7 * DAY,
};

describe('a plan', () => {
  test('drains a re-collection at the rate that live data leaves', () => {
    expect(estimate(workload)).toMatchObject({
      livePointsPerSecond: 1000,
      recollection: { points: 43_200_000, drainMinutes: 180 },
      warnings: [],
      suggestedSettings: { INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE: 5000 },
    });
  });

  test.each([
    [{ recollectMeters: 60_000 }, /longer than the retention/],
    [{ rate: 1100, recollectMinutes: 0 }, /four fifths/],
    [{ rate: 1000 }, /only grow/],
  ])('warns of %o, and suggests a rate that draws no warning', (change, warning) => {
    const { warnings, suggestedSettings } = estimate({ ...workload, ...change });
    expect(warnings).toEqual([expect.stringMatching(warning)]);
    const rate = suggestedSettings.INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE;
    expect(estimate({ ...workload, ...change, rate }).warnings).toEqual([]);
  });

  test("warns when the memory would pass the systemd unit's cap", () => {
    const { warnings } = estimate({ ...workload, capacityPoints: 10_000_000 });
    expect(warnings).toEqual([expect.stringContaining('768 MiB')]);
  });

  test('warns of a fleet that a worker and InfluxDB cannot hold on two cores', () => {
    const says = (meters: number) =>
      estimate({ ...workload, meters, journal: 'auto' }).warnings.join();
    expect(says(750_000)).not.toContain('two shared cores');
    expect(says(1_500_000)).toContain('two shared cores');
  });

  test("counts the journal's series, disk, CPU and reads", () => {
    const [off, on] = [estimate(workload), estimate({ ...workload, journal: '1m' })];
    expect([off.series, on.series]).toEqual([120_000, 180_000]);
    const journalBytes = 60_000 * DAY * COSTS.diskBytesPerJournalValue;
    expect(on.diskMibPerDay - off.diskMibPerDay).toBeCloseTo(journalBytes / 2 ** 20);
    expect(on.influxCores / off.influxCores).toBeCloseTo(COSTS.journal.live.influx);
    expect(on.workerCores / off.workerCores).toBeCloseTo(COSTS.journal.live.worker);
    expect(on.suggestedSettings.INFLUXDB_READ_RATE).toBe(3000);
  });

  test('finds that the default cache holds 100,000 live meters', () => {
    const { suggestedSettings } = estimate({ ...workload, meters: 100_000, journal: 'auto' });
    expect(suggestedSettings.ROLLUP_CACHE_MB).toBeGreaterThan(96);
    expect(suggestedSettings.ROLLUP_CACHE_MB).toBeLessThanOrEqual(128);
  });

  test('names JOURNAL=auto for meters that report several times a minute', () => {
    const fast = { ...workload, meters: 1000, intervalMinutes: 10 / 60 };
    expect(estimate(fast).warnings).toEqual([expect.stringContaining('JOURNAL=auto')]);
    expect(estimate({ ...fast, journal: '1s' })).toMatchObject({
      livePointsPerSecond: 100,
      warnings: [],
    });
  });

  test('counts a rollup for each reading when readings are rarer than windows', () => {
    const disk = (change: Partial<Workload>) => estimate({ ...workload, ...change }).diskMibPerDay;
    expect(disk({ intervalMinutes: 15 }) / disk({ tierMinutes: [] })).toBeCloseTo(3 / 15);
  });
});
