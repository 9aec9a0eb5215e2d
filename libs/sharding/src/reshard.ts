import { systemClock } from '#common';
import { layoutOf, type Shard, shardsOf } from '#config';
import { EVERY_GROUP, InfluxStore, listDevices } from '#influx';
import { type Batch, Copier, type Tally } from './copy';
import {
  assertDistinct,
  assertListIsSound,
  isDone,
  type Member,
  record,
  tenureOf,
  watchForWorkers,
} from './members';
import type { PlacementSettings } from './placement';
import { readPlacement } from './placement-record';
import { deleteDevices, tablesOf, viewOf } from './points';
import { Ring } from './ring';

/** Their ids go in a URL, which proxies limit to 8 KB. */
const DEVICES_PER_BATCH = 20;

/** A delete visits every file of the database, however few devices it names. */
const DEVICES_PER_DELETE = 200;

export interface ReshardOptions {
  /** Nodes that are to give up all their devices. */
  readonly retire: readonly Shard[];
  /** Shards of the earlier list that are gone, with their devices. */
  readonly lost: readonly string[];
  readonly pointsPerSecond: number;
  readonly dryRun: boolean;
  readonly delete: boolean;
  /** Called after each batch of devices. */
  readonly onProgress?: (moves: readonly Move[]) => void;
}

export interface Move extends Tally {
  readonly from: string;
  readonly to: string;
}

type Work = (batch: Batch, move: Move) => Promise<void>;

/** Tells whether a node was a device's home when workers last ran. */
function homeTestOf(member: Member): (deviceId: string) => boolean {
  const { shard, shards } = tenureOf(member);
  if (shards.length === 0) return () => false;
  const ring = new Ring(shards);
  return (deviceId) => ring.locate(deviceId) === shard;
}

/** The devices that a node holds and the ring places elsewhere. */
async function* batchesOf(
  from: Member,
  members: readonly Member[],
  ring: Ring,
): AsyncGenerator<Batch & { toName: string }, undefined> {
  const { store, tables } = from;
  const wasHome = homeTestOf(from);
  const routes = members
    .filter((to) => to !== from && !to.retiring)
    .flatMap((to) => {
      const isHome = homeTestOf(to);
      return [true, false].map((overwrite) => ({
        batch: { from: store, to: to.store, toName: to.name, tables, overwrite },
        // Workers write a device only at home, so a copy anywhere else is never the newer one.
        takes: (id: string) => overwrite === (wasHome(id) && !isHome(id)),
        waiting: [] as string[],
      }));
    });
  for await (const id of listDevices(viewOf(store, tables), [...tables.keys()])) {
    const toName = ring.locate(id);
    const route = routes.find(({ batch, takes }) => batch.toName === toName && takes(id));
    if (route?.waiting.push(id) === DEVICES_PER_BATCH) {
      yield { ...route.batch, deviceIds: route.waiting.splice(0) };
    }
  }
  for (const { batch, waiting } of routes) {
    if (waiting.length > 0) yield { ...batch, deviceIds: waiting };
  }
}

const emptyTally = (): Tally => ({ devices: 0, points: 0, copied: 0, kept: 0, deleted: 0 });

/** One run, from the checks to the deletes. */
class Resharding {
  private readonly moves: Move[] = [];
  private readonly ring: Ring;
  private readonly copier: Copier;

  constructor(
    private readonly members: readonly Member[],
    private readonly options: ReshardOptions,
    seriesPerSecond: number,
  ) {
    this.ring = new Ring(members.filter(({ retiring }) => !retiring).map(({ name }) => name));
    this.copier = new Copier(options.pointsPerSecond, seriesPerSecond);
  }

  async run(): Promise<Move[]> {
    const { members, options } = this;
    const neverSharded = members.length === 1 && members[0].record.state === 'none';
    assertListIsSound(members, options.lost);
    if (options.dryRun) await this.walkAll((batch, move) => this.copier.measure(batch, move));
    else if (!neverSharded) await this.move();
    return this.moves.filter(({ devices }) => devices > 0);
  }

  private async move(): Promise<void> {
    const { members, options, ring } = this;
    const assertQuiet = await watchForWorkers(members);
    await assertDistinct(members);
    const changing = members.every((member) => isDone(member, ring.names)) ? [] : members;
    const copyFirst = changing.length > 0 || !options.delete;

    for (const member of changing) await record(member, { ...tenureOf(member), state: 'moving' });
    if (copyFirst) await this.walkAll((batch, move) => this.copier.copy(batch, move));
    await assertQuiet();
    for (const member of changing) {
      const { name, retiring, record: was } = member;
      const state = retiring ? 'retired' : 'settled';
      await record(member, { state, shard: retiring ? was.shard : name, shards: ring.names });
    }
    if (!options.delete) return;
    for (const member of members) await this.clear(member, copyFirst, assertQuiet);
  }

  /** Each device is compared just before its delete, as the copy may be from another day. */
  private async clear(
    member: Member,
    tallied: boolean,
    assertQuiet: () => Promise<void>,
  ): Promise<void> {
    const verified: string[] = [];
    const flush = async (): Promise<void> => {
      // A delete can hide a running worker's marks.
      await assertQuiet();
      await deleteDevices(member.store, member.tables, verified.splice(0));
    };
    await this.walk(member, async (batch, move) => {
      const tally = tallied ? emptyTally() : move;
      const devicesBefore = tally.devices;
      await this.copier.copy(batch, tally);
      if (verified.push(...batch.deviceIds) >= DEVICES_PER_DELETE) await flush();
      move.deleted += tally.devices - devicesBefore;
    });
    if (verified.length > 0) await flush();
    if (member.retiring) await record(member, { ...member.record, state: 'none', shards: [] });
  }

  private async walkAll(work: Work): Promise<void> {
    for (const member of this.members) await this.walk(member, work);
  }

  private async walk(member: Member, work: Work): Promise<void> {
    const { moves } = this;
    for await (const batch of batchesOf(member, this.members, this.ring)) {
      let move = moves.find(({ from, to }) => from === member.name && to === batch.toName);
      if (!move) moves.push((move = { from: member.name, to: batch.toName, ...emptyTally() }));
      await work(batch, move);
      this.options.onProgress?.(moves);
    }
  }
}

/**
 * Makes the nodes agree with the list of shards in the settings. Every node is marked as moving
 * before the first point is copied and settled after the last is verified, and only then is
 * anything deleted. So it may be killed at any moment and run again.
 */
export async function reshard(
  settings: PlacementSettings,
  options: ReshardOptions,
): Promise<Move[]> {
  const shared = { settings, layout: layoutOf(settings), clock: systemClock, group: EVERY_GROUP };
  const nodes = [...shardsOf(settings), ...options.retire].map((shard) => ({
    name: shard.name,
    retiring: options.retire.includes(shard),
    store: new InfluxStore({ ...shared, url: shard.url }),
  }));
  try {
    const members: Member[] = [];
    for (const node of nodes) {
      const { store } = node;
      await store.checkAccess();
      members.push({ ...node, record: await readPlacement(store), tables: await tablesOf(store) });
    }
    return await new Resharding(members, options, settings.INFLUXDB_READ_RATE).run();
  } finally {
    for (const { store } of nodes) store.close();
  }
}
