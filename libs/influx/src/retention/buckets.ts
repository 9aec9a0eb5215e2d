// On 2.x, `/write` and `/query` reach a bucket through a DBRP mapping, which gives it a database
// name and a retention policy name. From 2.4 a bucket is also mapped by its own name.
import type { InfluxClient } from '../http/client';
import { jsonIn, messageOf } from '../http/errors';
import type { Target } from '../http/target';

interface Bucket {
  readonly id: string;
  readonly orgID: string;
  readonly retentionRules?: readonly {
    readonly everySeconds?: number;
    readonly shardGroupDurationSeconds?: number;
  }[];
}

interface Mapping {
  readonly bucketID: string;
  readonly retention_policy: string;
  readonly default: boolean;
}

/** What the credentials may not see counts as absent. A 1.x user may see nothing of this API. */
async function get(client: InfluxClient, path: string, params = {}): Promise<object | undefined> {
  const reply = await client.get(`/api/v2/${path}?${new URLSearchParams(params).toString()}`);
  if (reply.status >= 500 || reply.status === 429) throw client.errorOf(reply);
  return reply.status === 200 ? jsonIn(reply.body) : undefined;
}

async function listBuckets(client: InfluxClient, params: object): Promise<Bucket[]> {
  return (
    ((await get(client, 'buckets', params)) as { buckets?: Bucket[] } | undefined)?.buckets ?? []
  );
}

async function listMappings(client: InfluxClient, orgID: string, db: string): Promise<Mapping[]> {
  const found = (await get(client, 'dbrps', { orgID, db })) as { content?: Mapping[] } | undefined;
  return found?.content ?? [];
}

/**
 * A token for single buckets may not list organisations, but each bucket names its own. The server
 * cuts a page before it leaves out what the token may not see, so the likely names are tried too.
 */
async function organisations(client: InfluxClient, { name, db }: Target): Promise<string[]> {
  const searches = [{ limit: 100 }, { name }, { name: name === db ? `${db}/autogen` : db }];
  const found = await Promise.all(searches.map((params) => listBuckets(client, params)));
  return [...new Set(found.flat().map(({ orgID }) => orgID))];
}

const serves = (mapping: Mapping, { rp }: Target): boolean =>
  rp ? mapping.retention_policy === rp : mapping.default;

/** The bucket that the target is mapped to, whatever its name. Undefined if that cannot be told. */
export async function mappedBucket(
  client: InfluxClient,
  target: Target,
): Promise<Bucket | undefined> {
  const mappings: Mapping[] = [];
  for (const orgID of await organisations(client, target)) {
    mappings.push(...(await listMappings(client, orgID, target.db)));
  }
  const serving = mappings.filter((mapping) => serves(mapping, target));
  if (serving.length !== 1) return undefined;
  return (await get(client, `buckets/${serving[0].bucketID}`)) as Bucket | undefined;
}

/**
 * Creates what a target that the server cannot find lacks: a bucket that keeps points for ever, a
 * mapping, or both. Says what it did, or with `dryRun` would do.
 */
export async function createBucket(
  client: InfluxClient,
  target: Target,
  dryRun: boolean,
): Promise<string[]> {
  const { name, db, rp = 'autogen' } = target;
  const cannot = (why: string): Error => {
    const detail = `cannot create ${name}: ${why}. Run this with an all-access token of one organisation in INFLUXDB_TOKEN, or use \`influx bucket create --name ${name}\``;
    return client.error({ kind: 'misconfigured', detail });
  };
  const post = async (path: string, body: object): Promise<string> => {
    const reply = await client.post(`/api/v2/${path}`, JSON.stringify(body), 'application/json');
    if (reply.status !== 201) throw cannot(`it answered ${reply.status}: ${messageOf(reply)}`);
    return String(jsonIn(reply.body).id);
  };
  const orgIDs = await organisations(client, target);
  if (orgIDs.length !== 1) throw cannot(`the credentials show ${orgIDs.length} organisations`);
  const [orgID] = orgIDs;

  // A second bucket for the same database and policy would split the data.
  const mappings = await listMappings(client, orgID, db);
  let bucketID =
    mappings.find((mapping) => mapping.retention_policy === rp)?.bucketID ??
    (await listBuckets(client, { orgID, name })).at(0)?.id;
  const done: string[] = [];
  if (bucketID === undefined) {
    done.push(`bucket ${name}, kept for ever`);
    if (dryRun) return done;
    bucketID = await post('buckets', { orgID, name, retentionRules: [] });
    if ((await listMappings(client, orgID, db)).some((each) => serves(each, target))) return done;
  }
  const mapping = { orgID, bucketID, database: db, retention_policy: rp, default: !target.rp };
  if (!dryRun) await post('dbrps', mapping);
  return [...done, `DBRP mapping of ${db}/${rp}`];
}

/** Sets how long a bucket keeps points, where 0 is for ever, and how long its shard groups are. */
export async function setBucketRetention(
  client: InfluxClient,
  target: Target,
  everySeconds: number,
  shardGroupDurationSeconds: number,
): Promise<void> {
  const bucket = await mappedBucket(client, target);
  const retentionRules = [{ type: 'expire', everySeconds, shardGroupDurationSeconds }];
  const body = JSON.stringify({ retentionRules });
  const reply =
    bucket &&
    (await client.post(`/api/v2/buckets/${bucket.id}`, body, 'application/json', {
      method: 'PATCH',
    }));
  if (reply?.status === 200) return;
  const why = reply ? messageOf(reply) : 'the credentials do not show that bucket';
  const detail = `cannot set the retention of ${target.name}: ${why}. Run this with an all-access token in INFLUXDB_TOKEN`;
  throw client.error({ kind: 'misconfigured', detail });
}
