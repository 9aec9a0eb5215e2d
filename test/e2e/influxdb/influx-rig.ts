import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { type Clock, systemClock } from '#common';
import { INFLUX_SETTINGS, LAYOUT_SETTINGS, loadSettings } from '#config';
import { InfluxStore } from '#influx';
import { seriesKey } from '#readings';
import { type Failure, type Slice, StoreError } from '#storage';
import { LOOPBACK, tempDir } from '../../support';

const NO_ENV_FILES = tempDir('influx');
const opened: { close(): void }[] = [];

export function closeAll() {
  for (const one of opened.splice(0)) one.close();
}

export function settingsOf(env: Record<string, string>) {
  const names = [...INFLUX_SETTINGS, ...LAYOUT_SETTINGS];
  return loadSettings(names, { env, directory: NO_ENV_FILES }).settings;
}

export function storeFor(
  env: Record<string, string>,
  { clock = systemClock, group }: { clock?: Clock; group?: string } = {},
) {
  const store = new InfluxStore(env.INFLUXDB_URL, settingsOf(env), { clock, group });
  opened.push(store);
  return store;
}

export const minuteOf = (time: string) => Date.parse(`${time}Z`) / 60_000;
export const nowMinute = () => Math.floor(Date.now() / 60_000);

export const seriesOf = (deviceId: string, tags: Record<string, string> = {}) => ({
  deviceId,
  key: seriesKey({ device_id: deviceId, ...tags }),
});

export function slice(
  deviceId: string,
  minutes: number[],
  values = minutes.map(() => 1),
  tags?: Record<string, string>,
): Slice {
  return {
    run: { series: seriesOf(deviceId, tags), minutes, values },
    from: 0,
    to: minutes.length,
  };
}

export async function failureOf(request: Promise<unknown>): Promise<Failure> {
  const outcome = await request.catch((error: unknown) => error);
  if (outcome instanceof StoreError) return outcome.failure;
  throw new Error(`Expected a StoreError, and got ${JSON.stringify(outcome)}`);
}

export interface Seen {
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
  /** The InfluxQL, if any. */
  readonly q: string;
}

export interface Canned {
  readonly status: number;
  readonly body?: string | object;
  readonly headers?: Record<string, string>;
}

/**
 * Plays recorded replies. `answer` may keep the response and give nothing. With `ping`, that is the
 * reply to /ping, which is then left out of `requests`.
 */
export async function mockInflux(
  answer: (request: Seen, response: ServerResponse) => Canned | undefined | Promise<Canned>,
  ping?: Canned,
) {
  const requests: Seen[] = [];
  const server = createServer((request, response) => {
    void text(request).then(async (body) => {
      const url = new URL(request.url!, `http://${LOOPBACK}`);
      const q = new URLSearchParams(body).get('q') ?? '';
      const seen = { url, headers: request.headers, body, q };
      const pong = url.pathname.endsWith('/ping') ? ping : undefined;
      if (!pong) requests.push(seen);
      const canned = pong ?? (await answer(seen, response));
      if (!canned) return;
      const json = typeof canned.body === 'object';
      const type = json ? { 'content-type': 'application/json; charset=utf-8' } : {};
      response.writeHead(canned.status, { ...type, ...canned.headers });
      response.end(json ? JSON.stringify(canned.body) : canned.body);
    });
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  opened.push({ close: () => server.close().closeAllConnections() });
  const url = `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  return { url, requests, env: { INFLUXDB_URL: url, INFLUXDB_BUCKET: 'meters' } };
}
