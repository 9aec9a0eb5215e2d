import { rmSync } from 'node:fs';
import { freshName } from '../files';
import { InfluxClient } from '../influx-client';
import type { Server } from '../server';

export interface Retention {
  /** In hours or days, such as `1h` or `30d`. Unset, points are kept for ever. */
  readonly retention?: string;
  readonly shardDuration?: string;
}

export interface Grant {
  readonly right: 'READ' | 'WRITE' | 'ALL';
  /** It covers the policies that the database has by then. */
  readonly database: string;
}

/** A user on 1.x, and a token on 2.x. */
export interface Login {
  /** The settings that make Sluice use it, in place of the administrator's. */
  readonly env: Record<string, string>;
  readonly secret: string;
  /** While it is not valid, the server refuses it. */
  setValid(valid: boolean): Promise<void>;
}

export interface LocalServer {
  readonly server: Server;
  readonly dir: string;
}

/** A running InfluxDB. What 1.x and 2.x do in different ways is a method, so a suite fits both. */
export abstract class Influxd extends InfluxClient {
  /** The settings that point Sluice at this server, as its administrator. */
  abstract readonly env: Record<string, string>;
  private readonly created = new Set<string>();

  constructor(
    url: string,
    authorization?: string,
    private readonly local?: LocalServer,
  ) {
    super(url, authorization);
  }

  /** Creates a database, by default with a new name, unless it exists. Returns the name. */
  async createDatabase({
    name = freshName('test'),
    ...retention
  }: Retention & { name?: string } = {}): Promise<string> {
    await this.create(name, retention);
    this.created.add(name);
    return name;
  }

  /** Adds a retention policy that is not the default one. Returns `database/policy`. */
  abstract createPolicy(database: string, policy: string, retention?: Retention): Promise<string>;

  /** `bucket` is `database` or `database/policy`. */
  abstract setRetention(bucket: string, retention: Retention): Promise<void>;

  /** Drops it with all its policies. */
  abstract dropDatabase(name: string): Promise<void>;

  /** With no grant, it may do anything. On 1.x it needs `startInfluxd({ auth: true })`. */
  abstract createLogin(grant?: Grant): Promise<Login>;

  protected abstract create(database: string, retention: Retention): Promise<void>;

  get pid(): number {
    return this.server.pid;
  }

  /** As `kill -9`. */
  kill(): Promise<void> {
    return this.server.kill();
  }

  /** On the same port and data. */
  restart(): Promise<void> {
    return this.server.restart();
  }

  signal(signal: NodeJS.Signals): void {
    this.server.signal(signal);
  }

  /** Leaves nothing behind: on a borrowed server, that is the databases made through this. */
  async stop(): Promise<void> {
    if (this.local) {
      await this.kill();
      rmSync(this.local.dir, { recursive: true, force: true });
    } else {
      for (const name of this.created) await this.dropDatabase(name);
    }
  }

  private get server(): Server {
    if (this.local) return this.local.server;
    throw new Error('This server is from TEST_INFLUXDB_URL. Use startInfluxd({ own: true }).');
  }
}
