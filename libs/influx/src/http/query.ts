import type { InfluxClient, RequestOptions } from './client';
import { flavourOf } from './identity';
import { parseResults, type ResultSeries } from './results';
import type { Target } from './target';

/** The body of the reply to some InfluxQL. */
export async function postQuery(
  client: InfluxClient,
  target: Target,
  q: string,
  params: Record<string, string>,
  options?: RequestOptions,
): Promise<string> {
  const { db, rp } = target;
  const search = new URLSearchParams({ db, ...(rp && { rp }), ...params });
  const form = new URLSearchParams({ q }).toString();
  const type = 'application/x-www-form-urlencoded';
  const reply = await client.post(`/query?${search.toString()}`, form, type, options);
  if (reply.status !== 200) throw client.errorOf(reply, target);
  return reply.body;
}

export interface QueryOptions {
  /** Gives times as RFC 3339 text, since a number cannot hold nanoseconds. */
  readonly exactTimes?: boolean;
}

/** The whole result of each statement, by default with times in epoch seconds. */
export async function runQuery(
  client: InfluxClient,
  target: Target,
  statements: readonly string[],
  { exactTimes }: QueryOptions = {},
): Promise<ResultSeries[][]> {
  const run = async (some: readonly string[], more: object): Promise<ResultSeries[][]> => {
    const params = { ...(!exactTimes && { epoch: 's' }), ...more };
    const body = await postQuery(client, target, some.join(';'), params);
    const results = parseResults(body, some.length, target);
    if (!Array.isArray(results)) throw client.error(results);
    return results;
  };
  if (statements.length === 0) return [];
  // Only a chunked reply is exempt from max-row-limit, which can cut a reply and not say so.
  if ((await flavourOf(client)) !== '3') return run(statements, { chunked: 'true' });

  // InfluxDB 3 has no such limit, and from 3.7 its chunks omit a statement that has no rows and
  // are not separated. Up to 3.6 it takes one statement to a request. It writes to a database named
  // `db/rp`, but does not add `rp` to the name when it reads.
  const db = ['autogen', 'default'].includes(target.rp ?? '') ? target.db : target.name;
  const results: ResultSeries[][] = [];
  for (const statement of statements) results.push(...(await run([statement], { db })));
  return results;
}
