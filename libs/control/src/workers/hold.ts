// InfluxDB 2.x can confirm a write and then lose it, if a DELETE that empties its measurement runs
// at the same moment, or hide it, if the DELETE empties its series. The index that 2.x has is an
// option on 1.x. So a command that changes stored data has the workers hold their writes meanwhile.
import { InputError, sleep, SluiceError } from '#common';
import { type Entry, isMisconfigured, StoreError, unlessMisconfigured } from '#storage';
import { bucketsOf, type ControlRecord } from '../record/control-record';
import {
  heartbeatsIn,
  HOLD_LAPSE_MS,
  holdsIn,
  keepSending,
  newHeartbeat,
  newId,
  OPEN_WRITES_MS,
  sendHeartbeat,
  TRUSTED_MS,
} from './signals';

/** A worker judges a hold's age by an estimate of the server's clock, which can be this far out. */
const CLOCK_MARGIN_MS = 3000;

/** Workers may be running beside a delete. The other two begin only when no worker is alive. */
export type Command = 'delete' | 'migrate' | 'reshard';

export interface Hold {
  /** Throws if the hold could not be renewed in time, so that workers may be writing again. */
  check(): void;
}

/** A hold on one node. */
class NodeHold {
  private readonly id = newId();
  /** Workers look beside their own rollups, which may not be where this command's settings put them. */
  private readonly series: { readonly bucket: string; readonly group: string }[] = [];
  /** When the latest signal that InfluxDB confirmed was sent. */
  private renewedAtMs = Infinity;
  private lapsedAtWallMs: number | undefined;

  constructor(
    private readonly control: ControlRecord,
    private readonly purpose: Command,
  ) {}

  async begin(): Promise<void> {
    const { control } = this;
    // A worker of an earlier release knows no holds, but stops once its record is taken over.
    const { layouts } = await control.update((state) =>
      state.inherited && state.layouts.length > 0 ? {} : undefined,
    );
    const [home, ...others] = bucketsOf([await control.wanted(), ...layouts]);
    const groups = layouts.map(({ group }) => group);
    this.renewedAtMs = control.clock.monotonicMs();
    await this.beginIn(home, groups);
    for (const bucket of others) await unlessMisconfigured(this.beginIn(bucket, groups));
  }

  async send(on: boolean): Promise<void> {
    const sentAtMs = this.control.clock.monotonicMs();
    for (const { bucket, group } of this.series) await this.append(bucket, group, on);
    this.noteLapse();
    this.renewedAtMs = Math.max(this.renewedAtMs, sentAtMs);
  }

  /** Whoever is alive has sent a signal since the hold began, so the dead need not be waited for. */
  async checkAlone(all: readonly NodeHold[]): Promise<void> {
    const { url } = this.control.records;
    const since: Entry[] = [];
    for (const { bucket } of this.series) {
      const entries = await this.readSignals(bucket);
      const first = entries.findIndex((entry) => holdsIn([entry]).at(0)?.id === this.id);
      since.push(...entries.slice(first + 1));
    }
    const other = holdsIn(since).find(({ id, on }) => on && id !== this.id);
    const twin = all.find(({ id }) => id === other?.id)?.control.records.url;
    // A server under two addresses would be copied onto itself, and then emptied.
    if (twin) throw new InputError(`${url} and ${twin} are the same InfluxDB. Give each node once`);
    if (other) {
      throw new InputError(
        `\`sluice ${other.purpose}\` is at work on InfluxDB at ${url}. Wait until it has finished`,
      );
    }
    const alive = heartbeatsIn(since).find(({ role }) => role !== 'stopped');
    if (!alive || this.purpose === 'delete') return;
    throw new InputError(
      alive.role === 'repair'
        ? `A repair (${alive.name}) is writing to InfluxDB at ${url}. Wait until it has finished`
        : `A worker (${alive.name}, of WRITER_GROUP ${alive.group}) is using InfluxDB at ${url}. Stop every worker; Pub/Sub holds the traffic meanwhile`,
    );
  }

  check(): void {
    this.noteLapse();
    if (this.lapsedAtWallMs === undefined) return;
    const time = new Date(this.lapsedAtWallMs).toISOString();
    throw new SluiceError(
      'store-failed',
      `InfluxDB at ${this.control.records.url} did not take the renewals that hold workers off, so any worker may have been writing since ${time}. InfluxDB can lose a write that meets a delete: if one was running, publish the readings of that time again`,
    );
  }

  /**
   * Any group's series will do, since workers read them all. If InfluxDB is full and has none, then
   * no worker has a record there, and so none rolls up or keeps a cache.
   */
  private async beginIn(bucket: string, recorded: readonly string[]): Promise<void> {
    const alive = (await this.readSignals(bucket)).map(({ group }) => group);
    for (const group of new Set([...recorded, ...alive, this.control.group])) {
      if (!(await this.append(bucket, group, true))) continue;
      this.series.push({ bucket, group });
      return;
    }
  }

  private append(bucket: string, group: string, on: boolean): Promise<boolean> {
    const hold = JSON.stringify({ id: this.id, purpose: this.purpose, on });
    return this.control.records.append(bucket, group, { hold });
  }

  private readSignals(bucket: string): Promise<Entry[]> {
    return this.control.records.read(bucket, ['heartbeat', 'hold'], HOLD_LAPSE_MS / 1000);
  }

  private noteLapse(): void {
    const { clock } = this.control;
    const overdueMs = clock.monotonicMs() - this.renewedAtMs - (HOLD_LAPSE_MS - CLOCK_MARGIN_MS);
    if (overdueMs > 0) this.lapsedAtWallMs ??= clock.wallMs() - overdueMs;
  }
}

/**
 * Runs `work` once the workers have stopped writing to the nodes, and then lets them go on. They
 * drop their caches by themselves afterwards, so `work` need raise no mark.
 */
export async function holdWorkers<T>(
  nodes: readonly { readonly control: ControlRecord }[],
  command: Command,
  work: (hold: Hold) => Promise<T>,
): Promise<T> {
  const holds = nodes.map(({ control }) => new NodeHold(control, command));
  const { clock } = nodes[0].control;
  const check = (): void => holds.forEach((hold) => hold.check());
  const done = new AbortController();
  const renewals: Promise<void>[] = [];
  let mayStillRun = false;
  try {
    for (const hold of holds) {
      await hold.begin();
      renewals.push(keepSending(clock, done.signal, () => hold.send(true)));
    }
    await sleep(clock, TRUSTED_MS + OPEN_WRITES_MS);
    for (const hold of holds) await hold.checkAlone(holds);
    check();
    const result = await work({ check });
    check();
    return result;
  } catch (error) {
    mayStillRun = error instanceof StoreError && !isMisconfigured(error);
    // The lapse comes first, since it alone may have lost readings.
    if (mayStillRun) check();
    throw error;
  } finally {
    done.abort();
    await Promise.all(renewals);
    // The server may be at work on a request that failed, so the hold is then left to lapse.
    if (!mayStillRun) await Promise.allSettled(holds.map((hold) => hold.send(false)));
  }
}

/** Sends heartbeats while a repair runs, so that a migration or a reshard does not begin beside it. */
export async function whileRepairing<T>(
  nodes: readonly { readonly control: ControlRecord }[],
  work: () => Promise<T>,
): Promise<T> {
  const heartbeat = newHeartbeat('repair');
  const done = new AbortController();
  const beats = nodes.map(({ control }) =>
    keepSending(control.clock, done.signal, () => sendHeartbeat(control, heartbeat)),
  );
  try {
    return await work();
  } finally {
    done.abort();
    await Promise.all(beats);
  }
}
