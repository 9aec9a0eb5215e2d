import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { gunzipSync } from 'node:zlib';

export class ProxiedRequest {
  /** When it had arrived whole, on `performance.now()`. */
  readonly atMs = performance.now();
  readonly method: string;
  /** Such as `/write`. */
  readonly path: string;
  readonly params: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  /** Unzipped. */
  readonly body: string;
  /** Of a write: how many lines it has for each measurement. */
  readonly lineCounts: Partial<Record<string, number>> = {};
  /** What the client was told, if anything yet. */
  status: number | undefined;
  /** What InfluxDB said, if it was asked. */
  upstreamStatus: number | undefined;

  constructor(incoming: IncomingMessage, bytes: Buffer) {
    const url = new URL(incoming.url!, 'http://localhost');
    this.method = incoming.method!;
    this.path = url.pathname;
    this.params = url.searchParams;
    this.headers = incoming.headers;
    this.body = (
      this.headers['content-encoding'] === 'gzip' ? gunzipSync(bytes) : bytes
    ).toString();
    if (!this.path.endsWith('/write')) return;
    for (const [, name] of this.body.matchAll(/^((?:[^\\, \n]|\\.)+)/gm)) {
      const measurement = name.replace(/\\([, ])/g, '$1');
      this.lineCounts[measurement] = this.count(measurement) + 1;
    }
  }

  get lines(): string[] {
    return this.body.split('\n').filter(Boolean);
  }

  /** Of a query: its InfluxQL. Otherwise ''. */
  get statement(): string {
    if (!this.path.endsWith('/query')) return '';
    return this.params.get('q') ?? new URLSearchParams(this.body).get('q') ?? '';
  }

  count(measurement: string): number {
    return this.lineCounts[measurement] ?? 0;
  }
}

export type Match = (request: ProxiedRequest) => boolean;

export const anyRequest: Match = () => true;
export const isHeartbeat: Match = ({ body }) => /^\S+_layout\S* heartbeat=/.test(body);
/** Heartbeats come at any moment, so they are left out, lest one take a fault that is meant for data. */
export const anyWrite: Match = (request) =>
  request.path.endsWith('/write') && !isHeartbeat(request);
export const anyQuery: Match = ({ path }) => path.endsWith('/query');

export function writeOf(measurement: string): Match {
  return (request) => request.count(measurement) > 0;
}

export function readOf(measurement: string): Match {
  return ({ statement }) => /\bSELECT\b/i.test(statement) && statement.includes(measurement);
}
