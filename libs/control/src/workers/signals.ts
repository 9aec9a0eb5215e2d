// Heartbeats and holds are entries beside the control record, which count for only a few seconds.
import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { z } from 'zod/v3';
import { type Clock, sleep } from '#common';
import type { Entry } from '#storage';
import type { ControlRecord } from '../record/control-record';
import { parseJson } from '../record/state';

/** A heartbeat is sent, and a hold renewed, this often. */
export const SIGNAL_INTERVAL_MS = 3000;
/** A worker whose last heartbeat is older than this is taken to be dead. */
const HEARTBEAT_LAPSE_MS = 10_000;
/** A hold that is not renewed ends by itself, so a command that is killed stops no worker for long. */
export const HOLD_LAPSE_MS = 20_000;
/** A worker may start writes for this long after it has seen that there is no hold. */
export const TRUSTED_MS = 3000;
/** The writes that a worker had started by then are given this long to end, or are made again. */
export const OPEN_WRITES_MS = 1000;

const HEARTBEAT = z.object({
  id: z.string(),
  /** The host and the process id. */
  name: z.string(),
  /** `cut-off` is an active worker that cannot receive from Pub/Sub. */
  role: z.enum(['active', 'cut-off', 'standby', 'repair', 'stopped']),
  /** When a standby took over, by the server's clock. It is 0 for any other process. */
  sinceMs: z.number(),
});
export type Heartbeat = z.infer<typeof HEARTBEAT>;

const HOLD = z.object({ id: z.string(), purpose: z.string(), on: z.boolean() });

/** A signal as it was read. */
type Heard<T> = T & Pick<Entry, 'group' | 'atMs'>;

export const newId = (): string => randomBytes(8).toString('hex');

export const newHeartbeat = (role: Heartbeat['role']): Heartbeat => ({
  id: newId(),
  name: `${hostname()}:${process.pid}`,
  role,
  sinceMs: 0,
});

/** A signal that was on its way can land after the last one of its sender, and then does not count. */
function latestOfEach<T extends { id: string }>(
  entries: readonly Entry[],
  name: string,
  shape: z.ZodType<T>,
  isLast: (signal: T) => boolean,
): Heard<T>[] {
  const latest = new Map<string, Heard<T>>();
  for (const { fields, group, atMs } of entries) {
    const signal = name in fields ? parseJson(shape, fields[name]) : undefined;
    const previous = signal && latest.get(signal.id);
    if (signal && !(previous && isLast(previous)))
      latest.set(signal.id, { ...signal, group, atMs });
  }
  return [...latest.values()];
}

/** Each process's latest heartbeat. */
export const heartbeatsIn = (entries: readonly Entry[]): Heard<Heartbeat>[] =>
  latestOfEach(entries, 'heartbeat', HEARTBEAT, ({ role }) => role === 'stopped');

/** Each hold's latest signal. */
export const holdsIn = (entries: readonly Entry[]): Heard<z.infer<typeof HOLD>>[] =>
  latestOfEach(entries, 'hold', HOLD, ({ on }) => !on);

export async function sendHeartbeat(
  { records, group }: ControlRecord,
  heartbeat: Heartbeat,
): Promise<void> {
  await records.append(records.home, group, { heartbeat: JSON.stringify(heartbeat) });
}

/** The latest heartbeat of each process of this group that has sent one lately. */
export async function readHeartbeats({
  records,
  group,
}: ControlRecord): Promise<Heard<Heartbeat>[]> {
  const entries = await records.read(records.home, ['heartbeat'], HEARTBEAT_LAPSE_MS / 1000);
  return heartbeatsIn(entries).filter((heartbeat) => heartbeat.group === group);
}

/**
 * Calls `send` at every interval until the signal aborts. One call that hangs does not delay the
 * next, and one that fails is made up for by the next.
 */
export async function keepSending(
  clock: Clock,
  signal: AbortSignal,
  send: () => Promise<unknown>,
): Promise<void> {
  const open = new Set<Promise<unknown>>();
  for (;;) {
    await sleep(clock, SIGNAL_INTERVAL_MS, signal).catch(() => undefined);
    if (signal.aborted) break;
    const sending: Promise<unknown> = send()
      .catch(() => undefined)
      .finally(() => open.delete(sending));
    open.add(sending);
  }
  await Promise.all(open);
}
