// Every error that an InfluxDB can give is recognised in this file, and in no other. It becomes
// either a `Failure`, after which the request is made again, or a `WriteFault`, which dead-letters
// the points at fault. Add each new reply to test/e2e/influxdb/influx-replies.e2e.ts as well.
import type { IncomingHttpHeaders } from 'node:http';
import type { Fault } from '#readings';
import type { Failure } from '#storage';
import type { Target } from './target';

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** Why some points of a write were refused. */
export interface WriteFault {
  readonly fault: Fault;
  /** Every point that was sent is at fault, so there is no need to try them apart. */
  readonly all: boolean;
  /** The server no longer keeps points as old as those it refused. */
  readonly expired?: boolean;
  readonly conflict?: {
    readonly field: string;
    /** InfluxDB 3 fixes a type for the whole table, and the others for one shard. */
    readonly everywhere: boolean;
  };
}

/** A mistaken header must not silence a worker for days. */
const LONGEST_RETRY_AFTER_MS = 600_000;

const TLS_ERROR = /CERT|^ERR_(TLS|SSL)_|^UNABLE_TO_|^EPROTO$|^INVALID_(CA|PURPOSE)$/;
const MISSING =
  /database (\S+ )?not found|retention policy not (found|set)|no dbrp mapping|\bbucket\b.*not found/i;
const DENIED = /not authorized|authorization failed|insufficient permissions/i;
const BUSY = /cache[- ]max(imum)?[- ]memory[- ]size|max-concurrent-queries|queue is full/i;
const TIMEOUT = /\btimeout\b|deadline exceeded/i;
/** A query that meets one of these limits will meet it again, however often it is retried. */
const QUERY_LIMITS: readonly (readonly [RegExp, remedy: string])[] = [
  [/max-select-/, "Raise that limit in the server's configuration"],
  [
    /Query would (scan \d+ Parquet files|exceed file limit)/i,
    'Ask for a shorter range with --from and --to, or raise --query-file-limit on the server',
  ],
];

// The reply to a write quotes the line that it refuses, and a device id can be any text. So each
// of these patterns is anchored to a part that only the server writes.
const PREFIXES =
  /^(?:failure writing points to database: |unexpected error writing points to database: |partial write(?: error \(\d+ (?:written|accepted)\))?: |engine: |write buffer error: )*/;
const DROPPED = / dropped=(\d+)(?: for database: [^"']*)?$/;
const SHARD_CONFLICT =
  /^field type conflict: input field "(?<field>.*)" on measurement ".*" is type (?<written>\w+), already exists as type (?<stored>\w+)/;
const TABLE_CONFLICT =
  /^invalid column type for column '(?<field>.*)', expected [\w:]*?(?<stored>\w+), got [\w:]*?(?<written>\w+)$/;
/** A conflict that names no field is two writes racing to create it. The next reply says more. */
const TRANSIENT = /^(shard (\d+ )?is pending deletion|field type conflict$)/;
const WRONG_TIME =
  /^(points beyond retention policy|dropped \d+ points outside (of )?retention policy)/;
const NEWEST_DROPPED = / at (\S+) dropped because it violates a ([\w ]+) Bound at (\S+)$/;
const SERIES_LIMIT = /^(max-values-per-tag|max-series-per-database)( limit)? exceeded/;
const BAD_LINE =
  /^(unable to parse|failed to parse line protocol|parsing failed|partial write of line protocol|line protocol parse|invalid (tag|field)|key contains invalid unicode|max key length)/;

export function jsonIn(text: string): Partial<Record<string, unknown>> {
  try {
    return Object(JSON.parse(text)) as Record<string, unknown>;
  } catch {
    return {};
  }
}

/** 1.x says `error`, 2.x `message`, and 3 nests the reason in `data`. A proxy sends a page. */
export function messageOf({ body }: Reply): string {
  const { error, message, data } = jsonIn(body);
  const { error_message: nested } = Object([data].flat()[0]) as Record<string, unknown>;
  return [nested, error, message].find((text) => typeof text === 'string') ?? body.trim();
}

const reasonIn = (message: string): string => message.replace(PREFIXES, '').replace(DROPPED, '');

/** A server checks the InfluxDB bucket and the rights first, and only then minds an empty body. */
export const acceptsEmptyWrite = ({ status, body }: Reply): boolean =>
  status === 204 ||
  (status === 400 && /requires points|was empty|empty (write|payload)/i.test(body));

export function retryAfterMsOf(
  { headers }: Pick<Reply, 'headers'>,
  nowMs: number,
): number | undefined {
  const text = headers['retry-after']?.trim() ?? '';
  // A date is on the server's clock.
  const sentMs = Date.parse(headers.date ?? '') || nowMs;
  const waitMs = /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - sentMs;
  return waitMs >= 0 ? Math.min(waitMs, LONGEST_RETRY_AFTER_MS) : undefined;
}

// The detail of each failure goes on from "InfluxDB at <url>".

/** Cuts a text where it starts to quote the server, whose words may repeat a line or a query, and so a device id. */
export const withoutServersWords = (text: string): string =>
  text.replace(/\b(answered \d+|failed a query): .*/s, '$1.');

function misconfigured(detail: string, remedy: string): Failure {
  return { kind: 'misconfigured', detail: `${detail}. ${remedy}` };
}

function missing(detail: string, { setting, name }: Target): Failure {
  const remedy = `Correct ${setting} (${name}), or create it with \`sluice setup\`. On 2.x it needs a DBRP mapping, and a token with read and write rights on it`;
  return { ...misconfigured(detail, remedy), missing: true };
}

const grantRights = (target?: Target): string =>
  `Give the user or token read and write rights on ${target?.name ?? 'the InfluxDB buckets'}`;

function remedyFor({ status, headers }: Reply, target?: Target): string {
  if (status === 401) return 'Check INFLUXDB_TOKEN, or INFLUXDB_USERNAME and INFLUXDB_PASSWORD';
  if (status === 403) return grantRights(target);
  if (status < 400 && headers.location) {
    return `It redirects to ${headers.location.split('?')[0]}; put the final address in INFLUXDB_URL`;
  }
  return 'Check that INFLUXDB_URL is the address of InfluxDB, and that no proxy alters requests';
}

function overQueryLimit(detail: string): Failure | undefined {
  const limit = QUERY_LIMITS.find(([pattern]) => pattern.test(detail));
  return limit && misconfigured(detail, limit[1]);
}

/** For a reply that is neither a success nor about the points that were sent. */
export function failureOfReply(reply: Reply, target: Target | undefined, nowMs: number): Failure {
  const { status } = reply;
  const message = messageOf(reply);
  const detail = `answered ${status}${message && `: ${message}`}`;
  if (status === 429 || status === 503 || (status >= 500 && BUSY.test(message))) {
    return { kind: 'overloaded', detail, retryAfterMs: retryAfterMsOf(reply, nowMs) };
  }
  // 1.x reports a missing retention policy as a 500, and 3.0 to 3.6 report a limit so.
  if (target && ![401, 403].includes(status) && MISSING.test(message))
    return missing(detail, target);
  if (status >= 500) {
    const timedOut = status === 504 || TIMEOUT.test(message);
    return overQueryLimit(detail) ?? { kind: timedOut ? 'timed-out' : 'unavailable', detail };
  }
  if (status === 408) return { kind: 'timed-out', detail };
  const cutOnItsWay = status === 400 && message.endsWith('unexpected EOF');
  if (cutOnItsWay || TRANSIENT.test(reasonIn(message))) return { kind: 'unavailable', detail };
  return misconfigured(detail, remedyFor(reply, target));
}

/** For an error that came inside a 200. */
export function failureOfStatement(message: string, target: Target): Failure {
  const detail = `failed a query: ${message}`;
  if (MISSING.test(message)) return missing(detail, target);
  if (DENIED.test(message)) return misconfigured(detail, grantRights(target));
  if (BUSY.test(message)) return { kind: 'overloaded', detail };
  const kind = TIMEOUT.test(message) ? 'timed-out' : 'unavailable';
  return overQueryLimit(detail) ?? { kind, detail };
}

export function failureOfNetwork({ code = '', message }: NodeJS.ErrnoException): Failure {
  const cause = message.includes(code) ? message.trim() : `${message} (${code})`.trim();
  if (code === 'ERR_INVALID_CHAR') {
    const detail =
      'cannot be sent INFLUXDB_TOKEN, which holds a line break or another stray character';
    return { kind: 'misconfigured', detail };
  }
  if (TLS_ERROR.test(code)) {
    return misconfigured(
      `failed the TLS handshake: ${cause}`,
      'Check the scheme and host in INFLUXDB_URL; for a private authority, set NODE_EXTRA_CA_CERTS',
    );
  }
  if (code === 'HPE_INVALID_CONSTANT') {
    const remedy = 'Check the scheme and port in INFLUXDB_URL';
    return misconfigured(`does not speak HTTP: ${cause}`, remedy);
  }
  const kind = code === 'ETIMEDOUT' ? 'timed-out' : 'unavailable';
  return { kind, detail: `cannot be reached: ${cause}` };
}

/**
 * 1.12 blames the retention's "Lower Bound" for every point that has no shard yet, even one that
 * its FUTURE LIMIT or PAST LIMIT refused. So the times decide whether the points have expired.
 */
function faultOfTime(reason: string): Omit<WriteFault, 'all'> {
  const [, time = '', bound, edge = ''] = NEWEST_DROPPED.exec(reason) ?? [];
  const expired = time
    ? bound === 'Retention Policy Lower' && Date.parse(time) <= Date.parse(edge)
    : !reason.includes('write window');
  const detail = expired
    ? `InfluxDB keeps no points of that time (${reason}). Lengthen the retention of the InfluxDB bucket if they are wanted`
    : `InfluxDB takes no points of that time (${reason}). Check the device's clock, or widen the FUTURE LIMIT or PAST LIMIT of the retention policy`;
  return { fault: { reason: 'beyond-retention', detail }, expired };
}

/** Undefined when the points are not at fault. The reply is then a `Failure`. */
export function writeFaultOf(
  reply: Reply,
  sent: { readonly lines: number; readonly oneSeries: boolean },
): WriteFault | undefined {
  if (![201, 400, 422, 500].includes(reply.status)) return undefined;
  const message = messageOf(reply);
  const reason = reasonIn(message);
  const alone = sent.lines === 1;
  const all = alone || Number(DROPPED.exec(message)?.[1]) === sent.lines;

  const inTable = TABLE_CONFLICT.exec(reason)?.groups;
  const types = inTable ?? SHARD_CONFLICT.exec(reason)?.groups;
  if (types) {
    const { field, stored, written } = types;
    const detail = `InfluxDB stores the field "${field}" as ${stored}, and refused it as ${written}. Make the types agree, with or without :int, :text or :bool in USAGE_FIELDS, or store it elsewhere with MEASUREMENT_NAMES`;
    const conflict = { field, everywhere: inTable !== undefined };
    return { fault: { reason: 'type-conflict', detail }, all, conflict };
  }
  if (reply.status === 500 || TRANSIENT.test(reason)) return undefined;
  if (WRONG_TIME.test(reason)) return { ...faultOfTime(reason), all };

  const limit = SERIES_LIMIT.exec(reason)?.[1];
  if (limit) {
    const detail = `InfluxDB takes no more series (${reason}). Raise ${limit} in its [data] settings, or set it to 0, and restart it`;
    // The cap on series counts each line as a new one and then drops them all, so a smaller batch
    // of the same points may pass.
    const everyLine = limit === 'max-values-per-tag' ? all || sent.oneSeries : alone;
    return { fault: { reason: 'series-limit', detail }, all: everyLine };
  }
  // 201 is Cloud Serverless's partial write. `data.line_number` is how InfluxDB 3 names a line.
  const aboutPoints =
    PREFIXES.exec(message)?.[0].includes('partial write') ||
    reason.startsWith('field type conflict') ||
    BAD_LINE.test(reason) ||
    reply.body.includes('"line_number"') ||
    (reply.status === 201 && /partial write|rejected/i.test(message));
  if (!aboutPoints) return undefined;
  const detail = `InfluxDB refused the point (${reason}). Correct it and send it again`;
  return { fault: { reason: 'point-refused', detail }, all };
}
