import { INFLUX_SETTINGS, LAYOUT_SETTINGS, loadSettings } from '#config';
import { checkShard, Ring } from '#control';
import {
  type Env,
  type FaultProxy,
  freshName,
  type Influxd,
  type Row,
  runSluice,
  startFaultProxy,
  startInfluxd,
  tempDir,
} from '../../support';
import { claimAsShard, withNode } from '../../support/control';

export type Name = 'a' | 'b' | 'c';
const NAMES: readonly Name[] = ['a', 'b', 'c'];

/** A list of shards as their letters, such as `ab`. */
type List = string;
const namesIn = (list: List) => NAMES.filter((name) => list.includes(name));

export const DEVICES = Array.from({ length: 60 }, (_, index) => `meter-${index}`);

/** The start of a day that is long past, in epoch seconds. */
export const DAY = Date.UTC(2025, 0, 6) / 1000;

export function devicesOn(name: Name, list: List, devices = DEVICES): string[] {
  const ring = new Ring(namesIn(list));
  return devices.filter((id) => ring.locate(id) === name).sort();
}

/** One new database on each of three servers, each behind a fault proxy. */
export class Cluster {
  readonly database = freshName('test');

  constructor(
    readonly servers: Record<Name, Influxd>,
    readonly proxies: Record<Name, FaultProxy>,
  ) {}

  pair(name: Name): string {
    return `${name}=${this.proxies[name].url}`;
  }

  sharded(list: List): Env {
    const pairs = namesIn(list).map((name) => this.pair(name));
    return {
      ...this.servers.a.env,
      INFLUXDB_URL: undefined,
      INFLUXDB_SHARDS: pairs.join(),
      INFLUXDB_BUCKET: this.database,
    };
  }

  alone(name: Name): Env {
    return {
      ...this.servers[name].env,
      INFLUXDB_URL: this.proxies[name].url,
      INFLUXDB_BUCKET: this.database,
    };
  }

  claim(shard: string, env: Env) {
    return claimAsShard(shard, settingsOf(env));
  }

  check(shard: string, env: Env) {
    const settings = settingsOf(env);
    return withNode(settings, (node) => checkShard(node, settings), shard);
  }

  /** What a worker would be told about each shard of a list. */
  problems(list: List) {
    return Promise.all(namesIn(list).map((name) => this.check(name, this.sharded(list))));
  }

  /** As workers leave it: each node claimed, with five minutes and a rollup of its devices. */
  async fill(list: List): Promise<void> {
    for (const name of namesIn(list)) {
      if (list.length > 1) await this.claim(name, this.sharded(list));
      const lines = devicesOn(name, list).flatMap((id) => [
        ...[0, 1, 2, 3, 4].map((minute) => `usage_1m,device_id=${id} usage=1 ${DAY + 60 * minute}`),
        `usage_5m,device_id=${id} usage=5,samples=5i ${DAY}`,
      ]);
      await this.write(name, lines);
    }
  }

  write(name: Name, lines: string | string[], policy?: string): Promise<void> {
    return this.servers[name].write(this.database + (policy ? `/${policy}` : ''), lines);
  }

  query(name: Name, statement: string): Promise<Row[]> {
    return this.servers[name].query(this.database, statement);
  }

  async everywhere(action: (server: Influxd) => Promise<unknown>): Promise<void> {
    await byName((name) => action(this.servers[name]));
  }

  async devices(name: Name, measurement = 'usage_1m'): Promise<string[]> {
    const rows = await this.servers[name].points(this.database, measurement);
    return [...new Set(rows.map((row) => String(row.device_id)))].sort();
  }

  reshard(env: Env, ...args: string[]) {
    return runSluice(['reshard', ...args], { env });
  }
}

export function settingsOf(env: Env) {
  const written = Object.entries(env).map(([name, value]) => [name, value?.toString()]);
  const surroundings = { env: Object.fromEntries(written), directory: tempDir('settings') };
  return loadSettings([...INFLUX_SETTINGS, ...LAYOUT_SETTINGS], surroundings).settings;
}

async function byName<T>(make: (name: Name) => Promise<T>): Promise<Record<Name, T>> {
  const [a, b, c] = await Promise.all(NAMES.map(make));
  return { a, b, c };
}

/**
 * Call it once at the top of a suite. The result makes a cluster. A reshard spends most of its time
 * waiting out workers, so tests may run side by side, and the clusters are stopped only at the end.
 */
export function useClusters(): () => Promise<Cluster> {
  let servers: Promise<Record<Name, Influxd>> | undefined;
  const proxies: FaultProxy[] = [];
  // The two kinds of index differ in what they list after a delete.
  const configOf = (name: Name) => ({ data: { 'index-version': name === 'b' ? 'tsi1' : 'inmem' } });
  afterAll(async () => {
    await Promise.all(proxies.map((proxy) => proxy.stop()));
    await byName(async (name) => (await servers)?.[name].stop());
  });
  return async () => {
    const started = await (servers ??= byName((n) => startInfluxd({ config: configOf(n) })));
    const cluster = new Cluster(started, await byName((n) => startFaultProxy(started[n].url)));
    proxies.push(...Object.values(cluster.proxies));
    await cluster.everywhere((server) => server.createDatabase({ name: cluster.database }));
    return cluster;
  };
}

/** A message with one reading of 1 for each of some minutes in a row, from epoch seconds. */
export function readings(deviceId: string, from: number, minutes: number) {
  const list = Array.from({ length: minutes }, (_, n) => ({ timestamp: from + 60 * n, usage: 1 }));
  return { deviceId, readings: list };
}

/** The start of this minute, in epoch seconds. */
export const thisMinute = () => Math.floor(Date.now() / 60_000) * 60;
