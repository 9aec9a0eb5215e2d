import { Agent as HttpAgent, type IncomingHttpHeaders, validateHeaderValue } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import { HttpError, InfluxDB, type Transport } from '@influxdata/influxdb-client';
import type { Clock, Log } from '#common';
import type { InfluxSettings } from '#config';
import { type Failure, StoreError } from '#storage';
import { failureOfNetwork, failureOfReply, type Reply, retryAfterMsOf } from './errors';
import { type Flavour, type Identity, identityOf } from './identity';
import { parseResults, type ResultSeries } from './results';
import { ServerClock } from './server-clock';
import type { Target } from './target';

/** Load balancers drop a connection that is idle for a minute, so it is closed sooner. */
const IDLE_SOCKET_MS = 30_000;
/** A smaller body fits in a few packets as it is. */
const GZIP_ABOVE_BYTES = 16_384;
const LONGEST_DETAIL = 900;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const CLOSED: Failure = { kind: 'unavailable', detail: 'was not waited for: the client is closed' };

interface Body {
  readonly text: string | Buffer;
  readonly type: string;
  readonly gzip?: boolean;
}

interface QueryOptions {
  /** Gives times as RFC 3339 text, since a number cannot hold nanoseconds. */
  readonly exactTimes?: boolean;
}

interface RequestOptions {
  readonly method?: string;
  /** The reply is waited for however long it takes, and not for `INFLUXDB_TIMEOUT_SECONDS`. */
  readonly patient?: boolean;
}

/** Each call is one request, with no retry and no buffer. It rejects only with `StoreError`. */
export class InfluxClient {
  readonly serverClock: ServerClock;
  private readonly agent: HttpAgent;
  private readonly transport: Transport;
  private readonly headers: Record<string, string> = { accept: 'application/json' };
  private readonly secrets: string[];
  private readonly remote: boolean;
  private readonly timeoutSeconds: number;
  /** How to fail each open request, and when it was sent. The oldest comes first. */
  private readonly inFlight = new Map<(failure: Failure) => void, number>();
  private closed = false;
  private lastFlavour: Flavour | undefined;
  private retryAfterUntilMs = -Infinity;

  constructor(
    readonly url: string,
    settings: InfluxSettings,
    private readonly clock: Clock,
    log?: Log,
  ) {
    this.serverClock = new ServerClock(url, clock, log);
    const { INFLUXDB_TOKEN: token, INFLUXDB_USERNAME: user } = settings;
    const password = settings.INFLUXDB_PASSWORD;
    const basic = user && Buffer.from(`${user}:${password ?? ''}`).toString('base64');
    if (token) this.headers.authorization = `Token ${token}`;
    else if (basic) this.headers.authorization = `Basic ${basic}`;
    this.secrets = [token, basic, password].flatMap((secret) => (secret ? [secret] : []));

    const { protocol, hostname } = new URL(url);
    const Agent = protocol === 'https:' ? HttpsAgent : HttpAgent;
    this.agent = new Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
    this.remote = !LOOPBACK.test(hostname);
    this.timeoutSeconds = settings.INFLUXDB_TIMEOUT_SECONDS;
    // The transport's own timeout leaves the request running, so it is off.
    const options = { url, timeout: 0, transportOptions: { agent: this.agent } };
    this.transport = new InfluxDB(options).transport;
  }

  /** Resolves with any reply, whatever its status. A line with no time gets the server's. */
  write({ db, rp }: Target, lines: string | Buffer, precision: 's' | 'ns' = 's'): Promise<Reply> {
    const query = new URLSearchParams({ db, ...(rp && { rp }), precision });
    const body = { text: lines, type: 'text/plain; charset=utf-8', gzip: this.remote };
    return this.send(`/write?${query.toString()}`, body);
  }

  /** The whole result of each statement, by default with times in epoch seconds. */
  async query(
    target: Target,
    statements: readonly string[],
    { exactTimes }: QueryOptions = {},
  ): Promise<ResultSeries[][]> {
    const run = async (some: readonly string[], more: object): Promise<ResultSeries[][]> => {
      const params = { ...(!exactTimes && { epoch: 's' }), ...more };
      const body = await this.postQuery(target, some.join(';'), params);
      const results = parseResults(body, some.length, target);
      if (!Array.isArray(results)) throw this.error(results);
      return results;
    };
    if (statements.length === 0) return [];
    // Only a chunked reply is exempt from max-row-limit, which can cut a reply and not say so.
    if ((await this.flavour()) !== '3') return run(statements, { chunked: 'true' });

    // InfluxDB 3 has no such limit, and from 3.7 its chunks omit a statement that has no rows and
    // are not separated. Up to 3.6 it takes one statement to a request. It writes to a database named
    // `db/rp`, but does not add `rp` to the name when it reads.
    const db = ['autogen', 'default'].includes(target.rp ?? '') ? target.db : target.name;
    const results: ResultSeries[][] = [];
    for (const statement of statements) results.push(...(await run([statement], { db })));
    return results;
  }

  /** Sends some InfluxQL, and gives the body of the reply as it is. */
  async postQuery(
    target: Target,
    q: string,
    params: Record<string, string>,
    options?: RequestOptions,
  ): Promise<string> {
    const { db, rp } = target;
    const search = new URLSearchParams({ db, ...(rp && { rp }), ...params });
    const form = new URLSearchParams({ q }).toString();
    const type = 'application/x-www-form-urlencoded';
    const reply = await this.post(`/query?${search.toString()}`, form, type, options);
    if (reply.status !== 200) throw this.errorOf(reply, target);
    return reply.body;
  }

  /** Asks the server each time, so it also shows that the server is up. */
  async identify(): Promise<Identity> {
    const reply = await this.get('/ping');
    const identity = identityOf(this.url, reply);
    const isInflux =
      reply.status === 204 || (reply.status === 200 && identity.flavour !== 'unknown');
    if (!isInflux) throw this.errorOf(reply);
    this.lastFlavour = identity.flavour;
    return identity;
  }

  /** What the server last said that it is. It is asked only if it has never said. */
  async flavour(): Promise<Flavour> {
    return this.lastFlavour ?? (await this.identify()).flavour;
  }

  /** Resolves with any reply, whatever its status. */
  get(path: string): Promise<Reply> {
    return this.send(path);
  }

  /** Resolves with any reply, whatever its status. */
  post(path: string, text: string, type: string, options?: RequestOptions): Promise<Reply> {
    return this.send(path, { text, type }, options);
  }

  /** Resolves with any reply, whatever its status. */
  delete(path: string): Promise<Reply> {
    return this.send(path, undefined, { method: 'DELETE' });
  }

  /** The time by the server's clock. */
  nowMs(): number {
    return this.serverClock.nowMs();
  }

  /** How long the oldest open request has waited for its reply. */
  get longestWaitMs(): number {
    for (const sentAtMs of this.inFlight.values()) return this.clock.monotonicMs() - sentAtMs;
    return 0;
  }

  /** Throws while a `Retry-After` lasts. It is for requests that no `Connection` holds back. */
  checkWelcome(): void {
    if (this.clock.monotonicMs() >= this.retryAfterUntilMs) return;
    throw this.error({ kind: 'overloaded', detail: 'has asked for a pause in requests' });
  }

  /** Aborts what is in flight, and fails every later request. */
  close(): void {
    this.closed = true;
    for (const fail of this.inFlight.keys()) fail(CLOSED);
    this.agent.destroy();
  }

  errorOf(reply: Reply, target?: Target): StoreError {
    return this.error(failureOfReply(reply, target, this.clock.wallMs()));
  }

  error(failure: Failure): StoreError {
    return new StoreError({
      ...failure,
      detail: `InfluxDB at ${this.url} ${this.forLog(failure.detail)}`,
    });
  }

  /**
   * Masks the credentials in a text, which a proxy may have echoed, and cuts it to one line.
   * Never parse or store the result: a short password can also occur in ordinary data.
   */
  forLog(text: string): string {
    const masked = this.secrets.reduce((rest, secret) => rest.replaceAll(secret, '********'), text);
    const line = masked.replace(/\p{Cc}+/gu, ' ');
    if (line.length <= LONGEST_DETAIL) return line;
    // The end is kept, since it holds the remedy.
    return `${line.slice(0, LONGEST_DETAIL / 2)} ... ${line.slice(-LONGEST_DETAIL / 2)}`;
  }

  private send(
    path: string,
    body?: Body,
    { method = body ? 'POST' : 'GET', patient }: RequestOptions = {},
  ): Promise<Reply> {
    if (this.closed) return Promise.reject(this.error(CLOSED));
    return new Promise((resolve, reject) => {
      const aborter = new AbortController();
      const finish = (): boolean => {
        cancelTimer();
        return this.inFlight.delete(fail);
      };
      const fail = (failure: Failure): void => {
        if (!finish()) return;
        reject(this.error(failure));
        aborter.abort();
      };
      const cancelTimer = this.clock.after(this.timeoutSeconds * 1000, () => {
        const detail = `did not answer within INFLUXDB_TIMEOUT_SECONDS (${this.timeoutSeconds})`;
        fail({ kind: 'timed-out', detail });
      });
      if (patient) cancelTimer();
      const sentAtMs = this.clock.monotonicMs();
      this.inFlight.set(fail, sentAtMs);

      let status = 0;
      let headers: IncomingHttpHeaders = {};
      const chunks: Uint8Array[] = [];
      const answer = (text: string): void => {
        if (finish()) resolve({ status, headers, body: text });
      };
      const options = {
        method,
        headers: body ? { ...this.headers, 'content-type': body.type } : this.headers,
        gzipThreshold: body?.gzip ? GZIP_ABOVE_BYTES : undefined,
        signal: aborter.signal,
      };
      try {
        // With gzip on, the transport throws on a bad header from a callback that nothing can catch.
        for (const [name, value] of Object.entries(this.headers)) validateHeaderValue(name, value);
        // The transport is typed for a string, but copies a Buffer too, and does so before it returns.
        this.transport.send(path, (body?.text ?? '') as string, options, {
          responseStarted: (received: IncomingHttpHeaders, code = 0) => {
            headers = received;
            status = code;
            const waitMs = retryAfterMsOf({ headers }, this.clock.wallMs());
            if (waitMs) this.retryAfterUntilMs = this.clock.monotonicMs() + waitMs;
            // An error page may be a proxy's, with the proxy's time.
            if (code < 300)
              this.serverClock.observe(headers.date, this.clock.monotonicMs() - sentAtMs);
          },
          next: (chunk: Uint8Array) => void chunks.push(chunk),
          complete: () => answer(Buffer.concat(chunks).toString()),
          error: (error) =>
            error instanceof HttpError ? answer(error.body ?? '') : fail(failureOfNetwork(error)),
        });
      } catch (error) {
        fail(failureOfNetwork(error as Error));
      }
    });
  }
}
