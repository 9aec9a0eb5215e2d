// For Jest suites only, so not part of the index.
import type { Influxd } from './influxd/influxd';
import { startInfluxd } from './influxd/start';
import { type InfluxFeature, influxHas } from './influxd/version';
import { findEmulator, NO_EMULATOR, type PubSubServer, startPubSub } from './pubsub';
import { Rig, type RigOptions } from './rig';

/**
 * Call it once at the top of a suite. The result makes a rig that is stopped after its test. The
 * rigs share one InfluxDB, and with `pubsub: 'any'` one Pub/Sub, unless told otherwise.
 */
export function useRigs(defaults: RigOptions = {}): (options?: RigOptions) => Promise<Rig> {
  let influx: Promise<Influxd> | undefined;
  let pubsub: Promise<PubSubServer> | undefined;
  const rigs: Rig[] = [];
  afterEach(() => Promise.all(rigs.splice(0).map((rig) => rig.stop())));
  afterAll(() =>
    Promise.allSettled([influx?.then((s) => s.stop()), pubsub?.then((s) => s.stop())]),
  );

  return async (options = {}) => {
    const merged = { ...defaults, ...options, env: { ...defaults.env, ...options.env } };
    merged.influx ??= await (influx ??= startInfluxd());
    if (merged.pubsub === 'any') merged.pubsub = await (pubsub ??= startPubSub());
    const rig = await Rig.start(merged);
    rigs.push(rig);
    return rig;
  };
}

/** `describe`, skipped loudly where the emulator is not installed. */
export function describeWithEmulator(name: string, body: () => void): void {
  const installed = findEmulator() !== undefined;
  if (!installed) process.stderr.write(`SKIPPED: ${name}. ${NO_EMULATOR}\n`);
  (installed ? describe : describe.skip)(name, body);
}

/**
 * `describe`, skipped loudly on an InfluxDB that has no such feature. The title then ends in
 * `[InfluxDB lacks FEATURE]`, by which CI tells this skip from a forgotten one.
 */
export function describeIfInfluxHas(feature: InfluxFeature, name: string, body: () => void): void {
  const has = influxHas(feature);
  const title = has ? name : `${name} [InfluxDB lacks ${feature}]`;
  if (!has) process.stderr.write(`SKIPPED: ${title}\n`);
  (has ? describe : describe.skip)(title, body);
}
