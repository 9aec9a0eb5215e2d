import { type Grant, Influxd, type LocalServer, type Login, type Retention } from './influxd';

/** Every server has the same token, as one setting serves all shards. */
const TOKEN = 'operator-token-for-tests';

interface Bucket {
  readonly id: string;
  readonly name: string;
}

function seconds(duration = '0h'): number {
  const found = /^(\d+)([hd])$/.exec(duration);
  if (!found) throw new Error(`"${duration}" is not a number of hours or days, such as 30d.`);
  return Number(found[1]) * (found[2] === 'h' ? 3600 : 86_400);
}

const rulesOf = ({ retention, shardDuration }: Retention) => [
  {
    type: 'expire',
    everySeconds: seconds(retention),
    ...(shardDuration && { shardGroupDurationSeconds: seconds(shardDuration) }),
  },
];

/**
 * InfluxDB 2.x. A database is a bucket of that name, and a further policy is a bucket named
 * `database/policy`. The server maps both by their names.
 */
export class InfluxdV2 extends Influxd {
  readonly env: Record<string, string>;
  orgID = '';

  constructor(url: string, local: LocalServer) {
    super(url, `Token ${TOKEN}`, local);
    this.env = { INFLUXDB_URL: url, INFLUXDB_TOKEN: TOKEN };
  }

  /** A new server takes no other request before this one. */
  async onboard(): Promise<this> {
    const first = { username: 'admin', org: 'sluice', bucket: 'first', token: TOKEN };
    this.orgID = (await this.api<{ org: { id: string } }>('POST', 'setup', first)).org.id;
    return this;
  }

  async createPolicy(database: string, policy: string, retention: Retention = {}) {
    await this.create(`${database}/${policy}`, retention);
    return `${database}/${policy}`;
  }

  async setRetention(bucket: string, retention: Retention) {
    const name = bucket.replace(/\/autogen$/, '');
    const found = (await this.bucketsOf(name)).find((each) => each.name === name);
    await this.api('PATCH', `buckets/${found!.id}`, { retentionRules: rulesOf(retention) });
  }

  async dropDatabase(name: string) {
    for (const { id } of await this.bucketsOf(name)) await this.api('DELETE', `buckets/${id}`);
  }

  async createLogin(grant?: Grant): Promise<Login> {
    const { orgID } = this;
    const resources = grant
      ? (await this.bucketsOf(grant.database)).map(({ id }) => ({ type: 'buckets', orgID, id }))
      : [{ type: 'buckets', orgID }];
    const actions = { READ: ['read'], WRITE: ['write'], ALL: ['read', 'write'] };
    const permissions = actions[grant?.right ?? 'ALL'].flatMap((action) =>
      resources.map((resource) => ({ action, resource })),
    );
    const { id, token } = await this.api<{ id: string; token: string }>('POST', 'authorizations', {
      orgID,
      permissions,
    });
    const setValid = async (valid: boolean) => {
      await this.api('PATCH', `authorizations/${id}`, { status: valid ? 'active' : 'inactive' });
    };
    return { env: { INFLUXDB_TOKEN: token }, secret: token, setValid };
  }

  /** The settings of a 1.x user, who may read and write every bucket and use nothing of the 2.x API. */
  async createPasswordLogin(username: string): Promise<Record<string, string>> {
    const { orgID } = this;
    const resource = { type: 'buckets', orgID };
    const permissions = ['read', 'write'].map((action) => ({ action, resource }));
    const path = '../../private/legacy/authorizations';
    const { id } = await this.api<{ id: string }>('POST', path, {
      orgID,
      token: username,
      permissions,
    });
    const password = 'password-for-tests';
    await this.api('POST', `${path}/${id}/password`, { password });
    return { INFLUXDB_URL: this.url, INFLUXDB_USERNAME: username, INFLUXDB_PASSWORD: password };
  }

  /** The buckets of a database's policies. */
  async bucketsOf(database: string): Promise<Bucket[]> {
    const all: Bucket[] = [];
    for (let more = true; more;) {
      const path = `buckets?orgID=${this.orgID}&limit=100&offset=${all.length}`;
      const { buckets } = await this.api<{ buckets: Bucket[] }>('GET', path);
      all.push(...buckets);
      more = buckets.length === 100;
    }
    return all.filter(({ name }) => name === database || name.startsWith(`${database}/`));
  }

  /** `path` goes on from `/api/v2/`. */
  async api<T>(method: string, path: string, body?: object): Promise<T> {
    const response = await fetch(`${this.url}/api/v2/${path}`, {
      method,
      headers: { authorization: `Token ${TOKEN}`, connection: 'close' },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`InfluxDB answered ${path} with ${response.status}: ${text}`);
    return JSON.parse(text || '{}') as T;
  }

  protected async create(name: string, retention: Retention) {
    if ((await this.bucketsOf(name)).some((bucket) => bucket.name === name)) return;
    const retentionRules = rulesOf(retention);
    await this.api('POST', 'buckets', { orgID: this.orgID, name, retentionRules });
  }
}
