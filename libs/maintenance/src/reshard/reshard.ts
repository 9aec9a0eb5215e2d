import { InputError, systemClock, UsageError } from '#common';
import { type InfluxSettings, type LayoutSettings, type Shard, shardsOf } from '#config';
import {
  type Hold,
  holdWorkers,
  isSettledAs,
  type Node,
  NOT_PLACED,
  type Placement,
  Ring,
  withNodes,
} from '#control';
import { type Allowance, LocalAllowance } from '#leaky-bucket';
import { Copier } from '#storage';
import { Member } from './member';

/** A page of every series in a batch is in memory at once. */
const DEVICES_PER_BATCH = 20;
/** A delete visits every file of the database, however few devices it names. */
const DEVICES_PER_DELETE = 200;
/** Reads come between the writes, so the allowance for that time is saved up and not lost. */
const BURST_SECONDS = 1;

export interface ReshardOptions {
  /** Nodes that are to give up all their devices. */
  readonly retire?: readonly Shard[];
  /** Shards of the earlier list that are gone, with their devices. */
  readonly lost?: readonly string[];
  readonly pointsPerSecond: number;
  readonly dryRun?: boolean;
  readonly delete?: boolean;
  /** This is called after each batch of devices. */
  readonly onProgress?: (moves: readonly Move[]) => void;
}

/** What went from one node to another. */
export interface Move {
  readonly from: string;
  readonly to: string;
  /** Devices that have points. A tsi1 index goes on listing a device that was deleted. */
  devices: number;
  /** Points that the old node holds for these devices. */
  points: number;
  /** Points that were written to the new node. */
  copied: number;
  /** Points for which the new node has other values, which are the newer ones and stay. */
  kept: number;
  /** Devices that were deleted from the old node. */
  deleted: number;
}

/** Some devices on their way from one node to another. */
interface Batch {
  readonly from: Member;
  readonly to: Member;
  readonly deviceIds: string[];
  /** True if the old node's values are the newer ones. Otherwise they only fill gaps. */
  readonly overwrite: boolean;
}

const NO_COUNTS = { devices: 0, points: 0, copied: 0, kept: 0, deleted: 0 };

/** Gives the placement under which workers last wrote. A node that has none owns all it holds. */
function lastPlacementOf({ name, placement, measurements }: Member): Omit<Placement, 'state'> {
  const { state, shard, shards } = placement;
  if (state === 'none') return { shard: name, shards: measurements.length > 0 ? [name] : [] };
  return { shard, shards: state === 'retired' ? [] : shards };
}

/** Makes a function that tells whether workers last wrote a device to this node. */
function ownershipOf(member: Member): (deviceId: string) => boolean {
  const { shard, shards } = lastPlacementOf(member);
  const ring = shards.length > 0 ? new Ring(shards) : undefined;
  return (deviceId) => ring?.locate(deviceId) === shard;
}

function agreesWith({ names }: Ring, { name, placement, retiring, measurements }: Member): boolean {
  if (!retiring) return isSettledAs(placement, name, names);
  return placement.state === 'retired' || (placement.state === 'none' && measurements.length === 0);
}

/** A mistake in the list must not move every device, or leave a node's devices behind. */
function checkListFits(members: readonly Member[], lost: readonly string[]): void {
  const staying = members.filter(({ retiring }) => !retiring);
  const active = members.filter(({ placement }) => ['settled', 'moving'].includes(placement.state));
  for (const { name, url, placement, retiring } of active) {
    const namesake = staying.find((other) => other.name === placement.shard);
    if (!retiring && namesake && namesake.placement.shard !== placement.shard) {
      throw new InputError(
        `InfluxDB at ${url} holds shard ${placement.shard}, but INFLUXDB_SHARDS calls it ${name} and gives ${placement.shard} another address. Correct the addresses`,
      );
    }
  }
  const present = [
    ...staying.map(({ name }) => name),
    ...members.map(({ placement }) => placement.shard),
  ];
  const absent = active
    .flatMap(({ placement }) => placement.shards)
    .find((name) => !present.includes(name) && !lost.includes(name));
  if (absent !== undefined) {
    throw new InputError(
      `Shard ${absent} holds devices, and none of the addresses given is that node. Add --retire ${absent}=URL to move them, or --lost ${absent} if the node is gone for good`,
    );
  }
}

class Reshard {
  private readonly ring: Ring;
  private readonly writes: Allowance;
  private readonly allMoves: Move[];
  private hold: Hold | undefined;

  constructor(
    private readonly members: readonly Member[],
    private readonly options: ReshardOptions,
  ) {
    this.ring = new Ring(members.filter(({ retiring }) => !retiring).map(({ name }) => name));
    this.writes = new LocalAllowance(systemClock, options.pointsPerSecond, BURST_SECONDS);
    this.allMoves = members.flatMap(({ name: from }) =>
      members.map(({ name: to }): Move => ({ from, to, ...NO_COUNTS })),
    );
  }

  get moves(): Move[] {
    return this.allMoves.filter(({ devices }) => devices > 0);
  }

  async copyAll(): Promise<void> {
    for (const member of this.members) {
      for await (const batch of this.batchesOf(member)) {
        await this.copy(batch, this.moveOf(batch));
        this.options.onProgress?.(this.moves);
      }
    }
  }

  /**
   * Every node is marked as moving before the first point is copied, and settled after the last is
   * verified. Only then is anything deleted. So it may be killed at any moment and run again.
   */
  async run(hold: Hold): Promise<void> {
    const { members, ring, options } = this;
    this.hold = hold;
    const changing = members.every((member) => agreesWith(ring, member)) ? [] : members;
    for (const member of changing) {
      await member.place({ ...lastPlacementOf(member), state: 'moving' });
      // Format 1's placement never expires, so it would be believed again if the record ever did.
      const { records } = member.node.control;
      if ((await records.canDelete()) && (await records.readFormerPlacements()).length > 0)
        await member.reader.paced(0, () => records.dropFormerPlacements());
    }
    const copiesFirst = changing.length > 0 || !options.delete;
    if (copiesFirst) await this.copyAll();
    hold.check();
    for (const member of changing) {
      const { retiring, name, placement } = member;
      const [state, shard] = retiring
        ? (['retired', placement.shard] as const)
        : (['settled', name] as const);
      await member.place({ state, shard, shards: ring.names });
    }
    for (const member of options.delete ? members : []) {
      await this.deleteMoved(member, copiesFirst, hold);
      if (member.retiring) await member.place(NOT_PLACED);
    }
  }

  private async deleteMoved(member: Member, wasCounted: boolean, hold: Hold): Promise<void> {
    const verified: string[] = [];
    const deleteVerified = (): Promise<void> =>
      member.deleteDevices(verified.splice(0), () => hold.check());
    for await (const batch of this.batchesOf(member)) {
      // Each device is compared again just before its delete, as its copy may be days old.
      const move = this.moveOf(batch);
      const devices = await this.copy(batch, wasCounted ? { ...move } : move);
      move.deleted += devices;
      if (verified.push(...batch.deviceIds) >= DEVICES_PER_DELETE) await deleteVerified();
      this.options.onProgress?.(this.moves);
    }
    if (verified.length > 0) await deleteVerified();
  }

  /** Gives the devices that a node holds and the ring places elsewhere. */
  private async *batchesOf(from: Member): AsyncGenerator<Batch, undefined> {
    const owners = this.members.map((member) => ({ member, owned: ownershipOf(member) }));
    const ownedHere = ownershipOf(from);
    const waiting = new Map<string, Batch>();
    const attempt = <T>(request: () => Promise<T>): Promise<T> => from.reader.paced(0, request);
    for await (const id of from.node.admin.devices(from.measurements, { attempt })) {
      const shard = this.ring.locate(id);
      const [{ member: to, owned }] = owners.filter(({ member }) => member.name === shard);
      if (to === from) continue;
      // Workers write a device only to its own node, so a copy elsewhere is never the newer one.
      const overwrite = ownedHere(id) && !owned(id);
      const key = `${shard} ${overwrite}`;
      const batch = waiting.get(key) ?? { from, to, overwrite, deviceIds: [] };
      waiting.set(key, batch);
      if (batch.deviceIds.push(id) < DEVICES_PER_BATCH) continue;
      waiting.delete(key);
      yield batch;
    }
    yield* waiting.values();
  }

  /** Resolves with the number of devices once the new node holds every value of the old, or a newer one. */
  private async copy({ from, to, deviceIds, overwrite }: Batch, counts: Move): Promise<number> {
    const { dryRun } = this.options;
    if (!dryRun && counts.devices === 0) await to.takeLayoutsOf(from);
    const permit = (backfill: number): Promise<number> => {
      this.hold?.check();
      return this.writes.acquire({ live: 0, backfill });
    };
    const found = new Set<string>();
    for (const measurement of from.measurements) {
      const [source, destination] = [from, to].map(({ node }) => ({
        admin: node.admin,
        measurement,
      }));
      const copier = new Copier(source, destination, {
        overwrite,
        dryRun,
        paced: (series, request) => from.reader.paced(series, request),
        permit,
      });
      const copied = await copier.copy(deviceIds);
      for (const id of copied.deviceIds) found.add(id);
      counts.points += copied.points;
      counts.copied += copied.copied;
      counts.kept += copied.kept;
    }
    counts.devices += found.size;
    return found.size;
  }

  private moveOf(batch: Batch): Move {
    return this.allMoves.filter(
      ({ from, to }) => from === batch.from.name && to === batch.to.name,
    )[0];
  }
}

/** Makes the nodes agree with the list of shards in the settings. */
export async function reshard(
  settings: InfluxSettings & LayoutSettings,
  options: ReshardOptions,
): Promise<Move[]> {
  const { retire = [], lost = [] } = options;
  const staying = shardsOf(settings);
  for (const { name, url } of retire) {
    if (!staying.some((shard) => shard.name === name || shard.url === url)) continue;
    throw new UsageError(
      `--retire has ${name}=${url}, whose name or address is still in the settings. Take it out of INFLUXDB_SHARDS, or give the old node another name here`,
    );
  }
  const reads = new LocalAllowance(systemClock, settings.INFLUXDB_READ_RATE, BURST_SECONDS);
  const moveDevices = async (nodes: Node[]): Promise<Move[]> => {
    const members: Member[] = [];
    for (const [index, node] of nodes.entries()) {
      await node.store.checkAccess();
      members.push(await Member.open(node, index >= staying.length, reads));
    }
    checkListFits(members, lost);
    const job = new Reshard(members, options);
    if (options.dryRun) await job.copyAll();
    else if (members.length > 1 || members[0].placement.state !== 'none')
      await holdWorkers(nodes, { purpose: 'reshard', workers: 'must-be-stopped' }, (hold) =>
        job.run(hold),
      );
    return job.moves;
  };
  return withNodes(settings, moveDevices, { shards: [...staying, ...retire] });
}
