import type { IncomingHttpHeaders } from 'node:http';
import type { Failure } from '#storage';
import type { Target } from './target';

// Each detail here goes on from "InfluxDB at <url>".

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
}

/** A mistaken header must not silence a worker for days. */
const LONGEST_RETRY_AFTER_MS = 600_000;

const TLS_FAULT = /CERT|^ERR_(TLS|SSL)_|^UNABLE_TO_|^EPROTO$|^INVALID_(CA|PURPOSE)$/;
const MISSING = /database not found|retention policy not found|no dbrp mapping/i;
const DENIED = /not authorized|authorization failed|insufficient permissions/i;
const BUSY = /cache[- ]max(imum)?[- ]memory[- ]size|max-concurrent-queries|queue is full/i;
const TIMEOUT = /\btimeout\b|deadline exceeded/i;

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

function retryAfterMsOf({ headers }: Reply, nowMs: number): number | undefined {
  const text = headers['retry-after']?.trim() ?? '';
  // A date is on the server's clock.
  const sentMs = Date.parse(headers.date ?? '') || nowMs;
  const waitMs = /^\d+(\.\d+)?$/.test(text) ? Number(text) * 1000 : Date.parse(text) - sentMs;
  return waitMs >= 0 ? Math.min(waitMs, LONGEST_RETRY_AFTER_MS) : undefined;
}

const createIt = ({ setting, name }: Target): string =>
  `Correct ${setting} (${name}), or create it: \`sluice setup\` does on 1.x, and 2.x needs a DBRP mapping that the token may read`;

const grantIt = (target?: Target): string =>
  `Give the user or token read and write rights on ${target?.name ?? 'the InfluxDB buckets'}`;

function remedyFor({ status, headers }: Reply, message: string, target?: Target): string {
  if (status === 401) return 'Check INFLUXDB_TOKEN, or INFLUXDB_USERNAME and INFLUXDB_PASSWORD';
  if (status === 403) return grantIt(target);
  if (status < 400 && headers.location) {
    return `It redirects to ${headers.location.split('?')[0]}; put the final address in INFLUXDB_URL`;
  }
  if (target && (MISSING.test(message) || /\bbucket\b.*not found/.test(message))) {
    return createIt(target);
  }
  return 'Check that INFLUXDB_URL is the address of InfluxDB, and that no proxy alters requests';
}

/** For a reply that is neither a success nor about the points that were sent. */
export function failureOfReply(reply: Reply, target: Target | undefined, nowMs: number): Failure {
  const { status } = reply;
  const message = messageOf(reply);
  const detail = `answered ${status}${message && `: ${message}`}`;
  if (status === 429 || status === 503 || (status >= 500 && BUSY.test(message))) {
    return { kind: 'overloaded', detail, retryAfterMs: retryAfterMsOf(reply, nowMs) };
  }
  // 1.x reports a missing retention policy as a 500.
  if (status >= 500 && !MISSING.test(message)) {
    const timedOut = status === 504 || TIMEOUT.test(message);
    return { kind: timedOut ? 'timed-out' : 'unavailable', detail };
  }
  if (status === 408) return { kind: 'timed-out', detail };
  // The request was cut on its way there.
  if (status === 400 && /unexpected EOF$/.test(message)) return { kind: 'unavailable', detail };
  return { kind: 'misconfigured', detail: `${detail}. ${remedyFor(reply, message, target)}` };
}

/** For an error that came inside a 200. */
export function failureOfStatement(message: string, target: Target): Failure {
  const detail = `failed a query: ${message}`;
  const mend = (how: string): Failure => ({ kind: 'misconfigured', detail: `${detail}. ${how}` });
  if (MISSING.test(message)) return mend(createIt(target));
  if (DENIED.test(message)) return mend(grantIt(target));
  if (/max-select-/.test(message)) return mend("Raise that limit in the server's configuration");
  if (BUSY.test(message)) return { kind: 'overloaded', detail };
  return { kind: TIMEOUT.test(message) ? 'timed-out' : 'unavailable', detail };
}

export function failureOfNetwork({ code = '', message }: NodeJS.ErrnoException): Failure {
  const cause = message.includes(code) ? message.trim() : `${message} (${code})`.trim();
  const mend = (detail: string): Failure => ({ kind: 'misconfigured', detail });
  if (code === 'ERR_INVALID_CHAR') {
    return mend(
      'cannot be sent INFLUXDB_TOKEN, which holds a line break or another stray character',
    );
  }
  if (TLS_FAULT.test(code)) {
    return mend(
      `failed the TLS handshake: ${cause}. Check the scheme and host in INFLUXDB_URL; for a private authority, set NODE_EXTRA_CA_CERTS`,
    );
  }
  if (code === 'HPE_INVALID_CONSTANT') {
    return mend(`does not speak HTTP: ${cause}. Check the scheme and port in INFLUXDB_URL`);
  }
  const kind = code === 'ETIMEDOUT' ? 'timed-out' : 'unavailable';
  return { kind, detail: `cannot be reached: ${cause}` };
}
