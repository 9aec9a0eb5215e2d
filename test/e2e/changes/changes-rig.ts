import { type Env, type Influxd, Rig, type RigOptions, startInfluxd } from '../../support';

/**
 * Call it once at the top of a suite. These commands spend most of their time waiting out workers,
 * so the tests run side by side, and their rigs are stopped only at the end.
 */
export function useConcurrentRigs(): (env?: Env, options?: RigOptions) => Promise<Rig> {
  let influx: Promise<Influxd> | undefined;
  const rigs: Rig[] = [];
  afterAll(async () => {
    await Promise.all(rigs.map((rig) => rig.stop()));
    await (await influx)?.stop();
  });
  return async (env, options) => {
    const rig = await Rig.start({
      influx: await (influx ??= startInfluxd()),
      env: { ROLLUP_FLUSH_INTERVAL_MS: 20, INFLUXDB_READ_RATE: 1_000_000, ...env },
      ...options,
    });
    rigs.push(rig);
    return rig;
  };
}

/** Runs a command that must end with this exit code, and gives all that it printed. */
export async function run(rig: Rig, command: string, env: Env = {}, exitCode = 0): Promise<string> {
  const { code, stdout, stderr } = await rig.sluice(command.split(' '), { env });
  if (code !== exitCode) throw new Error(`${command} gave ${code}:\n${stdout}${stderr}`);
  return stdout + stderr;
}

/** Starts a worker that must exit with 78 before it takes a message, and gives its reason. */
export async function refusal(rig: Rig, env: Env = {}): Promise<string> {
  const { streamsOpened } = rig.subscription.counts;
  const worker = await rig.spawnWorker(env);
  expect((await worker.exited).code).toBe(78);
  expect(rig.subscription.counts.streamsOpened).toBe(streamsOpened);
  return worker.logs.map(({ msg }) => msg).join('\n');
}

/** Has a worker store some messages, and stops it. */
export async function store(rig: Rig, messages: unknown[], env?: Env): Promise<void> {
  const worker = await rig.startWorker(env);
  await rig.publish(...messages);
  await rig.allAcked();
  await worker.stop();
}

/** One field's values in a measurement, by series and then by time. */
export const values = async (rig: Rig, measurement: string, field = 'usage') =>
  (await rig.points(measurement)).map((point) => point[field]);
