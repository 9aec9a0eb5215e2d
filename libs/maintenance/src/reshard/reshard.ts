import { InputError, systemClock, UsageError } from '#common';
import { type InfluxSettings, type LayoutSettings, type Shard, shardsOf } from '#config';
import { type Hold, holdWorkers, type Node, NOT_PLACED, Ring, withNodes } from '#control';
import { type Allowance, LocalAllowance } from '#leaky-bucket';
import { copyPoints, DEVICES_PER_COPY } from '../copy';
import { devicesIn } from '../measurements';
import {
  deleteDevices,
  dropFormerPlacements,
  isInPlace,
  lastPlacementOf,
  type Member,
  openMember,
  ownershipOf,
  passLayouts,
  place,
} from './member';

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

/** Some devices on their way to one node. */
interface Batch {
  readonly to: Member;
  readonly deviceIds: string[];
  /** True if the old node's values are the newer ones. Otherwise they only fill gaps. */
  readonly overwrite: boolean;
}

const NO_COUNTS = { devices: 0, points: 0, copied: 0, kept: 0, deleted: 0 };

/** A mistake in the list must not move every device, or leave a node's devices behind. */
function checkListFits(members: readonly Member[], lost: readonly string[]): void {
  const nodes = members.map((member) => ({ ...member, ...member.state.placement }));
  const staying = nodes.filter(({ retiring }) => !retiring);
  const active = nodes.filter(({ state }) => state === 'settled' || state === 'moving');
  for (const { name, control, shard, retiring } of active) {
    if (retiring || !staying.some((other) => other.name === shard && other.shard !== shard))
      continue;
    throw new InputError(
      `InfluxDB at ${control.records.url} holds shard ${shard}, but INFLUXDB_SHARDS calls it ${name} and gives ${shard} another address. Correct the addresses`,
    );
  }
  const known = [...staying.map(({ name }) => name), ...nodes.map(({ shard }) => shard), ...lost];
  const absent = active.flatMap(({ shards }) => shards).find((name) => !known.includes(name));
  if (absent === undefined) return;
  throw new InputError(
    `Shard ${absent} holds devices, and none of the addresses given is that node. Add --retire ${absent}=URL to move them, or --lost ${absent} if the node is gone for good`,
  );
}

class Reshard {
  private readonly ring: Ring;
  private readonly allowance: Allowance;
  /** There is one for each pair of nodes. */
  private readonly allMoves: Move[];

  constructor(
    private readonly members: readonly Member[],
    private readonly options: ReshardOptions,
  ) {
    this.ring = new Ring(members.filter(({ retiring }) => !retiring).map(({ name }) => name));
    this.allowance = new LocalAllowance(systemClock, options.pointsPerSecond, BURST_SECONDS);
    this.allMoves = members.flatMap(({ name: from }) =>
      members.map(({ name: to }): Move => ({ from, to, ...NO_COUNTS })),
    );
  }

  get moves(): Move[] {
    return this.allMoves.filter(({ devices }) => devices > 0);
  }

  /** Without a hold, it only counts. */
  async copyAll(hold?: Hold): Promise<void> {
    for (const from of this.members) {
      for await (const batch of this.batchesOf(from)) {
        await this.copy(from, batch, this.moveOf(from, batch), hold);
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
    const changing = members.every((member) => isInPlace(member, ring)) ? [] : members;
    for (const member of changing) {
      await place(member, { ...lastPlacementOf(member), state: 'moving' });
      await dropFormerPlacements(member, hold);
    }
    const copiesFirst = changing.length > 0 || !options.delete;
    if (copiesFirst) await this.copyAll(hold);
    hold.check();
    for (const member of changing) {
      const { retiring, name, state } = member;
      const shard = retiring ? state.placement.shard : name;
      await place(member, { state: retiring ? 'retired' : 'settled', shard, shards: ring.names });
    }
    for (const member of options.delete ? members : []) {
      await this.deleteMoved(member, copiesFirst, hold);
      if (member.retiring) await place(member, NOT_PLACED);
    }
  }

  private async deleteMoved(from: Member, wasCounted: boolean, hold: Hold): Promise<void> {
    const verified: string[] = [];
    for await (const batch of this.batchesOf(from)) {
      // Each device is compared again just before its delete, as its copy may be days old.
      const move = this.moveOf(from, batch);
      const devices = await this.copy(from, batch, wasCounted ? { ...move } : move, hold);
      move.deleted += devices;
      verified.push(...batch.deviceIds);
      if (verified.length >= DEVICES_PER_DELETE)
        await deleteDevices(from, verified.splice(0), hold);
      this.options.onProgress?.(this.moves);
    }
    if (verified.length > 0) await deleteDevices(from, verified, hold);
  }

  /** Gives the devices that a node holds and the ring places elsewhere. */
  private async *batchesOf(from: Member): AsyncGenerator<Batch, undefined> {
    const owners = this.members.map((member) => ({ member, owned: ownershipOf(member) }));
    const ownedHere = ownershipOf(from);
    const waiting = new Map<string, Batch>();
    for await (const id of devicesIn(from, from.measurements)) {
      const shard = this.ring.locate(id);
      const [{ member: to, owned }] = owners.filter(({ member }) => member.name === shard);
      if (to === from) continue;
      // Workers write a device only to its own node, so a copy elsewhere is never the newer one.
      const overwrite = ownedHere(id) && !owned(id);
      const key = `${shard} ${overwrite}`;
      const batch = waiting.get(key) ?? { to, overwrite, deviceIds: [] };
      waiting.set(key, batch);
      if (batch.deviceIds.push(id) < DEVICES_PER_COPY) continue;
      waiting.delete(key);
      yield batch;
    }
    yield* waiting.values();
  }

  /** Resolves with the number of devices once the new node holds every value of the old, or a newer one. */
  private async copy(from: Member, batch: Batch, counts: Move, hold?: Hold): Promise<number> {
    if (hold && counts.devices === 0) await passLayouts(from, batch.to);
    const found = new Set<string>();
    for (const measurement of from.measurements) {
      const ends = { from: { node: from, measurement }, to: { node: batch.to, measurement } };
      const copied = await copyPoints({ ...batch, ...ends, allowance: this.allowance, hold });
      for (const id of copied.deviceIds) found.add(id);
      for (const count of ['points', 'copied', 'kept'] as const) counts[count] += copied[count];
    }
    counts.devices += found.size;
    return found.size;
  }

  private moveOf(from: Member, { to }: Batch): Move {
    return this.allMoves.filter((move) => move.from === from.name && move.to === to.name)[0];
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
    for (const [index, node] of nodes.entries())
      members.push(await openMember(node, index >= staying.length, reads));
    checkListFits(members, lost);
    const job = new Reshard(members, options);
    if (options.dryRun) await job.copyAll();
    else if (members.length > 1 || members[0].state.placement.state !== 'none')
      await holdWorkers(nodes, 'reshard', (hold) => job.run(hold));
    return job.moves;
  };
  return withNodes(settings, moveDevices, { shards: [...staying, ...retire] });
}
