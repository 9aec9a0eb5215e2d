import { type Rig, until, type Worker } from '../../support';
import { range, TEN } from '../../support/meters';

/** Publishes a body as Pub/Sub would have at this many minutes after `TEN`. */
export function publishAt(rig: Rig, minutesAfterTen: number, body: unknown) {
  rig.standIn.publish(rig.feed.topic, body, { publishTimeMs: (TEN + minutesAfterTen * 60) * 1000 });
}

/** The stand-in serves its streams in turn, so each of these goes to the next worker. */
export async function dealOut(rig: Rig, bodies: readonly unknown[]) {
  const { counts } = rig.subscription;
  for (const body of bodies) {
    const before = counts.delivered;
    rig.standIn.publish(rig.feed.topic, body);
    await until(() => counts.delivered > before, { intervalMs: 5 });
  }
}

export async function store(rig: Rig, ...bodies: unknown[]) {
  await dealOut(rig, bodies);
  await rig.allAcked();
}

export async function startWorkers(rig: Rig, count: number) {
  const workers = await Promise.all(range(count).map(() => rig.startWorker()));
  await until(() => rig.subscription.streams.size === count);
  return workers;
}

/** Kills the one worker that holds a message. */
export async function killHolder(workers: readonly Worker[]) {
  const holding = await Promise.all(workers.map((each) => each.metric('sluice_held_messages')));
  await workers[holding.indexOf(1)].kill();
}

/** A device's values in a measurement, in order of time. */
export async function usageOf(rig: Rig, deviceId: string, measurement: string) {
  const rows = await rig.query(`SELECT usage FROM ${measurement} WHERE device_id = '${deviceId}'`);
  return rows.map(({ usage }) => usage);
}
