import { freshName } from '../files';
import { quoteName } from '../influx-client';
import { type Grant, Influxd, type LocalServer, type Login, type Retention } from './influxd';

export interface User {
  readonly username: string;
  readonly password: string;
}

const envOf = ({ username, password }: User) => ({
  INFLUXDB_USERNAME: username,
  INFLUXDB_PASSWORD: password,
});

const clauses = ({ retention = 'INF', shardDuration }: Retention): string =>
  `DURATION ${retention} REPLICATION 1${shardDuration ? ` SHARD DURATION ${shardDuration}` : ''}`;

/** InfluxDB 1.x, which is administered in InfluxQL. */
export class InfluxdV1 extends Influxd {
  readonly env: Record<string, string>;

  constructor(url: string, admin?: User, local?: LocalServer) {
    const basic = admin && Buffer.from(`${admin.username}:${admin.password}`).toString('base64');
    super(url, basic && `Basic ${basic}`, local);
    this.env = { INFLUXDB_URL: url, ...(admin && envOf(admin)) };
  }

  async createPolicy(database: string, policy: string, retention: Retention = {}) {
    const names = `${quoteName(policy)} ON ${quoteName(database)}`;
    await this.query('', `CREATE RETENTION POLICY ${names} ${clauses(retention)}`);
    return `${database}/${policy}`;
  }

  async setRetention(bucket: string, retention: Retention) {
    const [database, policy = 'autogen'] = bucket.split('/');
    const names = `${quoteName(policy)} ON ${quoteName(database)}`;
    await this.query('', `ALTER RETENTION POLICY ${names} ${clauses(retention)}`);
  }

  async dropDatabase(name: string) {
    await this.query('', `DROP DATABASE ${quoteName(name)}`);
  }

  async createLogin(grant?: Grant): Promise<Login> {
    // The colon and the umlaut test how the password is encoded.
    const [username, secret] = [freshName('user'), freshName('pass:wörd')];
    const rights = grant ? `${grant.right} ON ${quoteName(grant.database)}` : 'ALL PRIVILEGES';
    await this.query('', `CREATE USER ${username} WITH PASSWORD '${secret}'`);
    await this.query('', `GRANT ${rights} TO ${username}`);
    const setValid = async (valid: boolean) => {
      await this.query('', `SET PASSWORD FOR ${username} = '${valid ? secret : 'another'}'`);
    };
    return { env: envOf({ username, password: secret }), secret, setValid };
  }

  protected async create(database: string, retention: Retention) {
    const policy = retention.retention ? ` WITH ${clauses(retention)} NAME autogen` : '';
    await this.query('', `CREATE DATABASE ${quoteName(database)}${policy}`);
  }
}
