import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SluiceError, systemClock } from '#common';
import { INFLUX_SETTINGS, loadSettings, type Settings, shardsOf } from '#config';
import { dropDatabase, InfluxClient, setUpTarget, type Target, targetOf } from '#influx';
import { Admin, type Client, createClient, explained, within } from '#pubsub';

/** All that a run takes from its surroundings, so that a case gives the same result anywhere. */
export const SERVER_SETTINGS = [
  'PUBSUB_EMULATOR_HOST',
  'INFLUXDB_URL',
  'INFLUXDB_SHARDS',
  'INFLUXDB_TOKEN',
  'INFLUXDB_USERNAME',
  'INFLUXDB_PASSWORD',
] as const;

type Servers = Pick<Settings, (typeof SERVER_SETTINGS)[number]> & { PUBSUB_EMULATOR_HOST: string };

/** The emulator has every project. */
const PROJECT = 'sluice-test';
const REQUEST_MS = 20_000;

const freshName = (): string => `sluice_test_${randomBytes(8).toString('hex')}`;

/** Makes topics, databases and folders with names of their own, and removes them again. */
export class Scratch {
  /** The settings that lead to the two servers. */
  readonly settings: Readonly<Record<string, string>>;
  readonly influx: InfluxClient;
  private readonly pubsub: Client;
  private readonly made: { readonly what: string; remove(): Promise<unknown> }[] = [];

  constructor(servers: Servers) {
    const { PUBSUB_EMULATOR_HOST, INFLUXDB_TOKEN, INFLUXDB_USERNAME, INFLUXDB_PASSWORD } = servers;
    const pubsub = { PUBSUB_EMULATOR_HOST, PUBSUB_PROJECT_ID: PROJECT };
    const [{ url }] = shardsOf(servers);
    this.settings = {
      ...pubsub,
      INFLUXDB_URL: url,
      ...(INFLUXDB_TOKEN && { INFLUXDB_TOKEN }),
      ...(INFLUXDB_USERNAME && { INFLUXDB_USERNAME }),
      ...(INFLUXDB_PASSWORD && { INFLUXDB_PASSWORD }),
    };
    const unset = Object.fromEntries(INFLUX_SETTINGS.map((name) => [name, '']));
    const overrides = { ...unset, ...this.settings, INFLUXDB_BUCKET: freshName() };
    const { settings } = loadSettings(INFLUX_SETTINGS, { overrides });
    this.influx = new InfluxClient(url, settings, systemClock);
    this.pubsub = createClient(pubsub);
  }

  /** Throws unless both servers answer, which is then said once and not for every case. */
  async connect(): Promise<void> {
    await Promise.all([Admin.connect(this.pubsub), this.influx.get('/ping')]);
  }

  async folder(): Promise<string> {
    const path = await mkdtemp(join(tmpdir(), 'sluice-test-'));
    this.made.push({ what: path, remove: () => rm(path, { recursive: true, force: true }) });
    return path;
  }

  /** Gives the name of a new topic, which is also that of its subscription. */
  async topic(): Promise<string> {
    const name = freshName();
    await this.makeInPubSub(`the topic ${name}`, this.pubsub.createTopic(name));
    await this.makeInPubSub(`the subscription ${name}`, this.pubsub.createSubscription(name, name));
    return name;
  }

  async database(): Promise<Target> {
    const target = targetOf(freshName());
    const { outcome } = await setUpTarget(this.influx, target, false);
    if (outcome !== 'created') {
      throw new SluiceError(
        'bad-settings',
        `Sluice cannot make a database at ${this.influx.url}; set INFLUXDB_URL to an InfluxDB 1.x or 2.x`,
      );
    }
    this.made.push({
      what: `the database ${target.name}`,
      remove: () => dropDatabase(this.influx, target),
    });
    return target;
  }

  /** Removes all that has been made, the newest first. Gives a sentence for each thing that stays. */
  async clear(): Promise<string[]> {
    const problems: string[] = [];
    for (const thing of this.made.splice(0).reverse()) {
      await thing.remove().catch((error: unknown) => {
        problems.push(`Could not remove ${thing.what}: ${(error as Error).message}`);
      });
    }
    return problems;
  }

  async close(): Promise<void> {
    this.influx.close();
    await this.pubsub.close();
  }

  private async makeInPubSub(
    what: string,
    making: Promise<readonly [{ delete(): Promise<unknown> }, unknown]>,
  ): Promise<void> {
    const [thing] = await explained(
      `create ${what}`,
      'roles/pubsub.editor',
      within(REQUEST_MS, making),
    );
    this.made.push({ what, remove: () => within(REQUEST_MS, thing.delete()) });
  }
}
