import { InputError } from '#common';
import {
  type ControlState,
  type Hold,
  isSettledAs,
  layoutChanges,
  layoutOfGroup,
  type Node,
  type Placement,
  revised,
  Ring,
  withLayouts,
} from '#control';
import type { Allowance } from '#leaky-bucket';
import type { Measurement } from '#storage';
import { Reader } from '#usage';
import { bystanderOf, deleteUnder, holdsDevices, measurementsIn } from '../measurements';

/** A node that takes part in a reshard. */
export interface Member extends Node {
  readonly reader: Reader;
  readonly retiring: boolean;
  /** Every measurement that holds devices' points, whether or not the settings still name it. */
  readonly measurements: readonly Measurement[];
  /** Its control record, as last read or written. */
  state: ControlState;
}

export async function openMember(
  node: Node,
  retiring: boolean,
  allowance: Allowance,
): Promise<Member> {
  const { store, queries, admin, control } = node;
  await store.checkAccess();
  const [state, wanted] = [await control.read(), await control.wanted()];
  const moved = state.layouts
    .flatMap((layout) => layoutChanges(layout, wanted))
    .find(({ setting }) => setting.endsWith('_BUCKET'));
  if (moved) {
    throw new InputError(
      `InfluxDB at ${control.records.url} holds data stored with ${moved.setting} ${moved.from}, but the settings give ${moved.to}. Reshard with the earlier setting, and run \`sluice migrate\` afterwards`,
    );
  }
  const reader = new Reader({ queries, allowance });
  // The settings' own names are used, since a default policy may be named otherwise on each node.
  const stored = await measurementsIn({ reader, admin }, admin.measurementOf(0).bucket);
  if (wanted.buckets.rollups !== wanted.buckets.minutes)
    stored.push(...(await measurementsIn({ reader, admin }, control.records.home)));
  const measurements = stored.filter(({ name }) =>
    holdsDevices(control.settings, state.layouts, name),
  );
  return { ...node, reader, retiring, measurements, state };
}

/** Gives the placement under which workers last wrote. A node that has none owns all it holds. */
export function lastPlacementOf(member: Member): Omit<Placement, 'state'> {
  const { name, measurements } = member;
  const { state, shard, shards } = member.state.placement;
  if (state === 'none') return { shard: name, shards: measurements.length > 0 ? [name] : [] };
  return { shard, shards: state === 'retired' ? [] : shards };
}

/** Makes a function that tells whether workers last wrote a device to this node. */
export function ownershipOf(member: Member): (deviceId: string) => boolean {
  const { shard, shards } = lastPlacementOf(member);
  const ring = shards.length > 0 ? new Ring(shards) : undefined;
  return (deviceId) => ring?.locate(deviceId) === shard;
}

/** Whether a node's record already says what the reshard would have it say. */
export function isInPlace({ name, state, retiring, measurements }: Member, ring: Ring): boolean {
  const { placement } = state;
  if (!retiring) return isSettledAs(placement, name, ring.names);
  return placement.state === 'retired' || (placement.state === 'none' && measurements.length === 0);
}

export async function place(member: Member, placement: Placement): Promise<void> {
  member.state = await member.reader.paced(0, () => member.control.update(() => ({ placement })));
}

/** Format 1's placement never expires, so it would be believed again if the record ever did. */
export async function dropFormerPlacements(member: Member, hold: Hold): Promise<void> {
  const { records, settings } = member.control;
  if (!(await records.canDelete()) || (await records.readFormerPlacements()).length === 0) return;
  const name = `${settings.MEASUREMENT_PREFIX}_placement`;
  await deleteUnder(hold, member, { ...member.admin.measurementOf(0), name });
}

/**
 * Gives a node the layouts of one whose devices it receives, so that no points lack their meaning.
 * Where it has a layout already, that only learns of whatever casts doubt on old windows.
 */
export async function passLayouts(from: Member, to: Member): Promise<void> {
  if (from.state.layouts.length === 0) return;
  const buckets = await to.control.records.buckets();
  const merge = (current: ControlState): Pick<ControlState, 'layouts'> => {
    const layouts = from.state.layouts.map((other) => {
      const own = layoutOfGroup(current, other.group);
      if (!own) return { ...other, buckets };
      const state = own.state === 'complete' ? other.state : own.state;
      return { ...revised([own, other], own, state), pendingSeam: own.pendingSeam };
    });
    return withLayouts(current, layouts);
  };
  to.state = await to.reader.paced(0, () => to.control.update(merge));
}

/** On 1.x a delete reaches every retention policy, so it is refused if one was not copied. */
export async function deleteDevices(
  member: Member,
  deviceIds: string[],
  hold: Hold,
): Promise<void> {
  const { records } = member.control;
  const selection = { deviceIds, from: -Infinity, to: Infinity };
  const { minutes, rollups } = await records.buckets();
  for (const measurement of member.measurements) {
    const bystander = await bystanderOf(member, measurement, selection, [minutes, rollups]);
    if (bystander === undefined) continue;
    throw new InputError(
      `InfluxDB at ${records.url} also has moved devices in ${measurement.name} of ${bystander}, which was not copied and which a delete would empty too. Move or drop those points first`,
    );
  }
  for (const measurement of member.measurements)
    await deleteUnder(hold, member, measurement, selection);
}
