import type { Rig, RollupCheckOptions } from '.';

/** 2026-07-01T10:00:00Z, in epoch seconds. */
export const TEN = Date.UTC(2026, 6, 1, 10) / 1000;

export const thisMinute = () => Math.floor(Date.now() / 60_000) * 60;

export const range = (length: number) => Array.from({ length }, (_, index) => index);

/** One reading, `minute` minutes after `from`. */
export function reading(deviceId: string, minute: number, usage: unknown, from = TEN) {
  return { deviceId, timestamp: from + minute * 60, usage };
}

export const liveReading = (deviceId: string, usage = 1) =>
  reading(deviceId, 0, usage, thisMinute());

/** A message of readings a minute apart. */
export function history(deviceId: string, minutes: number, { from = TEN, usage = 1 } = {}) {
  const readings = range(minutes).map((minute) => ({ timestamp: from + minute * 60, usage }));
  return { deviceId, readings };
}

export async function expectExactRollups(rig: Rig, windows: number, options?: RollupCheckOptions) {
  expect(await rig.checkRollups(options)).toEqual({ windows, differences: [] });
}

/** Sends a rig's dead letters to a topic. The result takes those that have come since. */
export async function deadLetterTopic(rig: Rig) {
  const feed = await rig.pubsub.createFeed();
  const take = async () =>
    (await feed.drain()).map(({ data, attributes }) => ({
      body: data.toString(),
      reason: attributes['sluice-reason'],
      detail: attributes['sluice-detail'],
    }));
  return { env: { PUBSUB_DEAD_LETTER_TOPIC: feed.topic }, take };
}

export async function spillway(rig: Rig) {
  const feed = await rig.pubsub.createFeed();
  const env = {
    PUBSUB_SPILLWAY_TOPIC: feed.topic,
    PUBSUB_BACKFILL_SUBSCRIPTION: feed.subscription,
  };
  return { feed, env };
}

/** Makes the spillway that a worker finds by itself, as `sluice setup` would. */
export async function defaultSpillway({ pubsub, feed }: Rig) {
  const name = `${feed.subscription}-spillway`;
  await pubsub.client.createTopic(name);
  await pubsub.client.createSubscription(name, name, { expirationPolicy: {} });
  return name;
}
