import { FakeClock } from '#common';
import { LocalAllowance } from '#leaky-bucket';
import { createDecoder, createLayout } from '#readings';
import { Pipeline, type PipelinePorts, type PipelineSettings } from '#pipeline';
import { MemoryBroker, MemoryStore } from '../simulation';

export const layout = createLayout();
export const NOW = new FakeClock().wallMs() / 60_000;
export const OLD = NOW - 100_000;
export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** A pipeline between a broker and a store in memory, a minute after its start on a fake clock. */
export async function start(
  overrides: Partial<PipelineSettings> = {},
  portsOf: (broker: MemoryBroker) => Partial<PipelinePorts> = () => ({}),
  shardNames = ['a'],
) {
  const clock = new FakeClock();
  const broker = new MemoryBroker(clock);
  const settings = {
    layout,
    rate: 1000,
    batchPoints: 5000,
    flushIntervalMs: 1000,
    readRate: 1e6,
    settleMs: 30_000,
    cacheBytes: 1e8,
    capacityPoints: 500_000,
    flowControl: { maxMessages: 1000, maxBytes: 1e8, maxLeaseSeconds: 3600 },
    liveWindowMs: 600_000,
    livePointsPerMinute: 120,
    ...overrides,
  };
  const shards = shardNames.map((name) => ({
    name,
    store: new MemoryStore(clock),
    allowance: new LocalAllowance(clock, settings.rate, 0.1),
  }));
  const quiet = () => undefined;
  const pipeline = new Pipeline(
    {
      decoder: createDecoder(layout),
      shards,
      locate: (deviceId) => deviceId[0],
      deadLetters: { send: () => Promise.reject(new Error('no dead letter was expected')) },
      ...portsOf(broker),
    },
    settings,
    {
      clock,
      random: () => 0.5,
      log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
      onFatal: (error) => {
        throw error;
      },
    },
  );
  for (const shard of pipeline.shards.values()) void shard.start();
  // A server that ignores flow control.
  broker.connect({ maxMessages: Infinity, receive: (lease) => pipeline.receive(lease) });
  await clock.advance(60_000);

  const { store } = shards[0];
  const minuteWrites = () => store.requests.filter((r) => r.kind === 'write' && r.tier === 0);
  return {
    clock,
    broker,
    pipeline,
    tune: (changes: Partial<PipelineSettings>) => pipeline.tune({ ...settings, ...changes }),
    store,
    minuteWrites,
    publish(deviceId: string, from: number, minutes: number, usage = 1) {
      const readings = range(minutes).map((n) => ({ timestamp: (from + n) * 60, usage }));
      return broker.publish({ data: Buffer.from(JSON.stringify({ deviceId, readings })) });
    },
    sentBetween: (fromMs: number, toMs: number) =>
      minuteWrites()
        .filter(({ sentAtMs }) => sentAtMs >= fromMs && sentAtMs < toMs)
        .reduce((sum, { points }) => sum + points.length, 0),
    stored(tier: number, deviceId: string, minute: number) {
      const series = { deviceId, key: `device_id=${deviceId}` };
      return store.database.rows(tier, { series, from: minute, to: minute + 1 }).values;
    },
    async drain(limitMs = 600_000) {
      expect(await clock.advanceUntil(() => broker.unacked === 0, limitMs)).toBe(true);
    },
  };
}

export const withSpillway = (broker: MemoryBroker): Partial<PipelinePorts> => ({
  spillway: { spill: (message) => Promise.resolve(void broker.spill(message)) },
});
