import { LocalAllowance } from '#leaky-bucket';
import { createDecoder, createLayout } from '#readings';
import { Pipeline, type PipelinePorts, type PipelineSettings } from '#pipeline';
import { MemoryBroker, MemoryStore } from '../simulation';
import { FakeClock } from './fake-clock';

export const layout = createLayout();
export const journalLayout = createLayout({ journal: '1m' });
export const NOW = new FakeClock().wallMs() / 60_000;
export const OLD = NOW - 100_000;
export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** A broker and stores in memory, on a fake clock, between which pipelines can be started. */
export function createRig(overrides: Partial<PipelineSettings> = {}, shardNames = ['a']) {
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
  const stores = shardNames.map(() => new MemoryStore(clock));
  const logs: (Record<string, unknown> & { message: string })[] = [];
  const note = (facts: object, message: string) => void logs.push({ ...facts, message });
  const log = { debug: note, info: note, warn: note, error: note };

  function connect(ports: Partial<PipelinePorts>, maxMessages = settings.flowControl.maxMessages) {
    const pipeline = new Pipeline(
      {
        decoder: createDecoder(settings.layout),
        shards: shardNames.map((name, index) => ({
          name,
          store: stores[index],
          allowance: new LocalAllowance(clock, settings.rate, 0.1),
        })),
        locate: (deviceId) => deviceId[0],
        deadLetters: { send: () => Promise.reject(new Error('no dead letter was expected')) },
        ...ports,
      },
      settings,
      {
        clock,
        random: () => 0.5,
        log,
        onFatal: (error) => {
          throw error;
        },
      },
    );
    for (const shard of pipeline.shards.values()) void shard.start();
    return {
      pipeline,
      stream: broker.connect({ maxMessages, receive: (lease) => pipeline.receive(lease) }),
      tune: (changes: Partial<PipelineSettings>) => pipeline.tune({ ...settings, ...changes }),
    };
  }

  const [store] = stores;
  const rows = (tier: number, deviceId: string, from = 0, to = Infinity) => {
    const series = { deviceId, key: `device_id=${deviceId}` };
    return store.database.rows(tier, { series, from, to }).values.map(Number);
  };
  const minuteWrites = () => store.requests.filter((r) => r.kind === 'write' && r.tier === 0);
  return {
    ...{ clock, broker, store, log, logs, connect, rows, minuteWrites },
    publish(deviceId: string, from: number, minutes: number, usage = 1) {
      const readings = range(minutes).map((n) => ({ timestamp: (from + n) * 60, usage }));
      return broker.publish({ data: Buffer.from(JSON.stringify({ deviceId, readings })) });
    },
    sentBetween: (fromMs: number, toMs: number) =>
      minuteWrites()
        .filter(({ sentAtMs }) => sentAtMs >= fromMs && sentAtMs < toMs)
        .reduce((sum, { points }) => sum + points.length, 0),
    stored: (tier: number, deviceId: string, minute: number) =>
      rows(tier, deviceId, minute, minute + 1),
    async drain(limitMs = 600_000) {
      expect(await clock.advanceUntil(() => broker.unacked === 0, limitMs)).toBe(true);
    },
  };
}

/** One pipeline, a minute after its start, on a server that ignores flow control. */
export async function start(
  overrides?: Partial<PipelineSettings>,
  portsOf: (broker: MemoryBroker) => Partial<PipelinePorts> = () => ({}),
  shardNames?: string[],
) {
  const rig = createRig(overrides, shardNames);
  const worker = rig.connect(portsOf(rig.broker), Infinity);
  await rig.clock.advance(60_000);
  return { ...rig, ...worker };
}

export const withSpillway = (broker: MemoryBroker): Partial<PipelinePorts> => ({
  spillway: { spill: (message) => Promise.resolve(void broker.spill(message)) },
});
