// Checks that a stored window is never replaced by one computed from less. A seed writes, expires,
// closes, deletes, repairs and migrates in some order, and each step is held against the one before.
import { SluiceError } from '#common';
import { formatMinute } from '#readings';
import type { Range } from '#storage';
import { DAY, MemorySite, TODAY } from '../support/memory-site';
import { Dice } from './dice';

const DAYS = 24;
const FIRST = TODAY - DAYS * DAY;
const DEVICES = ['a', 'b'];
const LENGTHS = [1, 5, DAY];
const [USAGE, REGISTER, SAMPLES] = [0, 1, 2];
const STEPS = 14;

/** The register rises by one a minute, so the use between two readings is their distance. */
const readingAt = (minute: number) => [1 + (minute % 7), 1_000_000 + minute - FIRST];

class Violation extends Error {}

/** Every stored rollup, by tier, device and minute. */
type Snapshot = Map<string, { tier: number; deviceId: string; minute: number; row: number[] }>;

class History {
  readonly met = new Set<string>();
  private readonly site = new MemorySite({ USAGE_FIELDS: 'usage:sum,kwh:register' });
  /** The minutes at which each device has a reading that was rolled up, and has not been deleted. */
  private readonly stored = new Map(DEVICES.map((id) => [id, new Set<number>()]));
  private readonly everWritten = new Map(DEVICES.map((id) => [id, [] as number[]]));
  private readonly interval: number;
  private closedBefore = -Infinity;
  private mustMigrate = false;

  constructor(
    private readonly dice: Dice,
    private readonly trace: (line: string) => void,
  ) {
    this.interval = dice.pick([360, 722, DAY, 3 * DAY]);
  }

  async run() {
    const { dice } = this;
    this.trace(`a reading every ${this.interval} minutes`);
    if (dice.chance(0.4)) await this.beginWithEarlierRelease();
    else
      for (const id of DEVICES)
        await this.write(id, { from: FIRST, to: FIRST + dice.int(4, DAYS) * DAY });
    for (let step = 0; step < STEPS; step++) {
      const needsWorkers = this.mustMigrate
        ? []
        : (['write', 'write', 'write', 'repair', 'delete'] as const);
      const action = dice.pick([...needsWorkers, 'expire', 'close', 'migrate'] as const);
      const before = this.snapshot();
      const frozenBefore = Math.max(
        this.closedBefore,
        action === 'migrate' ? -Infinity : await this.meaningFrom(),
      );
      const deleted = await this.act(action);
      this.compare(before, frozenBefore, deleted);
      for (const id of DEVICES) this.checkRegister(id);
    }
  }

  private async act(action: string): Promise<(Range & { deviceId: string }) | undefined> {
    const { dice, site } = this;
    const deviceId = dice.pick(DEVICES);
    const from = FIRST + dice.int(0, DAYS * 4) * 360 + dice.pick([0, 0, 2]);
    const span = { from, to: Math.min(TODAY + 360, from + dice.int(1, 24) * 360) };
    this.trace(`${action} ${deviceId} ${formatMinute(span.from)} to ${formatMinute(span.to)}`);
    if (action === 'write') await this.write(deviceId, span);
    if (action === 'expire')
      site.expire(Math.min(site.keep.minutes, Math.max(2 * DAY, TODAY + 720 - from)));
    if (action === 'close') {
      this.closedBefore = dice.chance(0.2) ? -Infinity : from - (from % DAY);
      site.env.CLOSED_BEFORE = this.closedBefore > -Infinity ? formatMinute(this.closedBefore) : '';
    }
    if (action === 'repair') await this.withLeftOutMinutes(() => this.repair(deviceId));
    if (action === 'migrate') await this.withLeftOutMinutes(() => this.migrate());
    if (
      action !== 'delete' ||
      !(await this.tried('delete', () => site.delete({ deviceIds: [deviceId], ...span })))
    )
      return;
    return { ...span, deviceId };
  }

  private readingsIn({ from, to }: Range): Record<number, number[]> {
    const { interval } = this;
    const readings: Record<number, number[]> = {};
    for (
      let at = FIRST + Math.ceil((from - FIRST) / interval) * interval;
      at < to;
      at += interval
    ) {
      readings[at] = readingAt(at);
    }
    return readings;
  }

  private async beginWithEarlierRelease() {
    for (const id of DEVICES) {
      const readings = this.readingsIn({ from: FIRST, to: FIRST + this.dice.int(4, DAYS) * DAY });
      await this.site.writeAsEarlierRelease(id, readings);
      this.noteWritten(id, readings);
    }
    this.trace('an earlier release has written');
    this.mustMigrate = true;
    this.met.add('earlier release');
  }

  private async write(deviceId: string, { from, to }: Range) {
    // A worker refuses readings that are closed, or whose window has begun to expire.
    const oldest = Math.max(from, this.closedBefore, Math.ceil(this.site.horizon / 5) * 5);
    const readings = this.readingsIn({ from: oldest, to });
    await this.site.write(deviceId, readings);
    this.noteWritten(deviceId, readings);
  }

  private noteWritten(deviceId: string, readings: Record<number, number[]>) {
    for (const minute of Object.keys(readings).map(Number)) {
      this.stored.get(deviceId)!.add(minute);
      this.everWritten.get(deviceId)!.push(minute);
    }
  }

  /** InfluxDB leaves a storage shard that fails to open out of its answers, and says nothing. */
  private async withLeftOutMinutes(work: () => Promise<void>) {
    const from = FIRST + this.dice.int(0, DAYS - 2) * DAY;
    const days = this.dice.chance(0.4) ? Math.min(this.dice.int(1, 7), (TODAY - from) / DAY) : 0;
    if (days > 0) this.trace(`  ${days} days from ${formatMinute(from)} are left out`);
    if (days > 0) this.met.add('minutes left out');
    const putBack = this.site.removeMinutes({ from, to: from + days * DAY });
    await work();
    putBack();
  }

  /** Spoils a window first, so that the repair has work. It is put right by hand if it must be left. */
  private async repair(deviceId: string) {
    const { site } = this;
    const windows = site.column(1, deviceId, USAGE).filter(([, value]) => value > 0);
    const [minute, value] = windows.length > 0 ? this.dice.pick(windows) : [];
    if (minute === undefined || value === undefined) return;
    site.put(1, deviceId, minute, [value + 100, NaN, NaN]);
    const { differences } = await site.verify({ repair: true });
    const own = differences.find(
      (one) => one.tier === 1 && one.minute === minute && one.series.deviceId === deviceId,
    );
    if (own?.repaired) this.met.add('repaired');
    else {
      site.put(1, deviceId, minute, [value, NaN, NaN]);
      await site.verify({ repair: true });
    }
  }

  private async migrate() {
    const { site } = this;
    const fields = site.env.USAGE_FIELDS;
    const changes = !this.mustMigrate && this.dice.chance(0.7);
    if (changes)
      site.env.USAGE_FIELDS = `usage:${fields.startsWith('usage:sum') ? 'max' : 'sum'},kwh:register`;
    if (await this.tried('migrate', () => site.migrate())) this.mustMigrate = false;
    else site.env.USAGE_FIELDS = fields;
    const seam = await this.meaningFrom();
    if (seam > -Infinity) this.met.add('seam');
    this.trace(
      `  ${site.env.USAGE_FIELDS} from ${seam > -Infinity ? formatMinute(seam) : 'the start'}`,
    );
  }

  /** A command may refuse, as long as it has changed nothing. */
  private async tried(command: string, work: () => Promise<unknown>): Promise<boolean> {
    try {
      await work();
      this.met.add(command);
      return true;
    } catch (error) {
      if (!(error instanceof SluiceError) || error.message.includes('unfinished')) throw error;
      this.trace(`  refused: ${error.message}`);
      this.met.add(`${command} refused`);
      return false;
    }
  }

  private meaningFrom() {
    return this.site.withShard(({ meaning }) => Promise.resolve(meaning.meaningFrom));
  }

  private snapshot(): Snapshot {
    const snapshot: Snapshot = new Map();
    for (const tier of [1, 2]) {
      for (const deviceId of DEVICES) {
        for (const [minute, row] of this.site.database.tier(tier).get(`device_id=${deviceId}`) ??
          []) {
          snapshot.set(`${LENGTHS[tier]}m of ${deviceId} at ${formatMinute(minute)}`, {
            tier,
            deviceId,
            minute,
            row: [...row],
          });
        }
      }
    }
    return snapshot;
  }

  private compare(before: Snapshot, frozenBefore: number, deleted?: Range & { deviceId: string }) {
    const after = this.snapshot();
    for (const [name, { tier, deviceId, minute, row }] of before) {
      const end = minute + LENGTHS[tier];
      const now = after.get(name)?.row ?? [0, 0, 0];
      const isCut = deleted?.deviceId === deviceId && deleted.from < end && minute < deleted.to;
      const gone = [...this.stored.get(deviceId)!].filter(
        (at) => isCut && at >= Math.max(minute, deleted.from) && at < Math.min(end, deleted.to),
      );
      const change = `The ${name} went from ${row.join()} to ${now.join()}`;
      if (now[SAMPLES] < row[SAMPLES] - gone.length)
        throw new Violation(`${change}, which is made from less`);
      if (end <= frozenBefore && !isCut && now.join() !== row.join())
        throw new Violation(`${change}, although it is closed`);
    }
    const readings = deleted ? this.stored.get(deleted.deviceId)! : new Set<number>();
    for (const at of readings)
      if (deleted && at >= deleted.from && at < deleted.to) readings.delete(at);
  }

  /** No step is booked twice, and none is lost without an event that says so. */
  private checkRegister(deviceId: string) {
    const spanOf = (minutes: Iterable<number>) =>
      Math.max(0, Math.max(...minutes) - Math.min(...minutes));
    const warns = this.site.events(deviceId).length > 0;
    if (warns) this.met.add('event');
    for (const tier of [1, 2]) {
      const booked = this.site
        .column(tier, deviceId, REGISTER)
        .reduce((sum, [, step]) => sum + (step || 0), 0);
      const [least, most] = [
        spanOf(this.stored.get(deviceId)!),
        spanOf(this.everWritten.get(deviceId)!),
      ];
      const total = `The ${LENGTHS[tier]}m rollups of ${deviceId} book ${booked}`;
      if (booked > most) throw new Violation(`${total} of a rise of ${most}`);
      if (booked < least && !warns)
        throw new Violation(`${total} of a rise of ${least}, and no event says so`);
    }
  }
}

/** Runs one seed. It gives what went wrong, if anything did, and the kinds of thing that happened. */
export async function simulateHistory(
  seed: number,
  trace: (line: string) => void = () => undefined,
) {
  const history = new History(new Dice(seed), trace);
  try {
    await history.run();
    return { met: history.met };
  } catch (error) {
    const why = error instanceof Violation ? error.message : String((error as Error).stack);
    const violation = `Seed ${seed} of stored history: ${why}\nTo see it: npm run simulate -- --history --seed ${seed}`;
    return { met: history.met, violation };
  }
}
