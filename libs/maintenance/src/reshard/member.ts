import { InputError } from '#common';
import {
  type ControlState,
  layoutChanges,
  meaningFromOf,
  type Node,
  type Placement,
  type RecordedLayout,
  revised,
} from '#control';
import type { Allowance } from '#leaky-bucket';
import type { Measurement } from '#storage';
import { Reader } from '#usage';
import { holdsDevices, measurementsIn } from '../shard';

/** A node that takes part in a reshard. */
export class Member {
  readonly name: string;
  readonly url: string;
  /** Every measurement that holds devices' points, whether or not the settings still name it. */
  readonly measurements: Measurement[] = [];
  readonly reader: Reader;

  private constructor(
    readonly node: Node,
    readonly retiring: boolean,
    public state: ControlState,
    allowance: Allowance,
  ) {
    this.reader = new Reader({ queries: node.queries, allowance });
    this.name = node.name;
    this.url = node.control.records.url;
  }

  static async open(node: Node, retiring: boolean, reads: Allowance): Promise<Member> {
    const member = new Member(node, retiring, await node.control.read(), reads);
    await member.findMeasurements();
    return member;
  }

  get placement(): Placement {
    return this.state.placement;
  }

  async place(placement: Placement): Promise<void> {
    this.state = await this.reader.paced(0, () => this.node.control.update(() => ({ placement })));
  }

  /** Takes the layouts of a node whose devices it receives, so that no points lack their meaning. */
  async takeLayoutsOf(other: Member): Promise<void> {
    const { control } = this.node;
    const buckets = await control.records.buckets();
    const merge = ({ layouts }: ControlState): Pick<ControlState, 'layouts'> => {
      const merged = new Map(layouts.map(({ group, layout }) => [group, layout]));
      for (const { group, layout } of other.state.layouts)
        merged.set(group, joined(merged.get(group), { ...layout, buckets }));
      return { layouts: [...merged].map(([group, layout]) => ({ group, layout })) };
    };
    if (other.state.layouts.length === 0) return;
    this.state = await this.reader.paced(0, () => control.update(merge));
  }

  /** On 1.x a delete reaches every retention policy, so it is refused if one was not copied. */
  async deleteDevices(deviceIds: readonly string[], checkHold: () => void): Promise<void> {
    const { admin, control } = this.node;
    const selection = { deviceIds, from: -Infinity, to: Infinity };
    const copied = Object.values(await control.records.buckets());
    for (const measurement of this.measurements) {
      for (const other of await this.reader.paced(0, () => admin.alsoDeleted(measurement))) {
        if (copied.includes(other.bucket)) continue;
        if ((await this.reader.paced(0, () => admin.count(other, selection))).length === 0)
          continue;
        throw new InputError(
          `InfluxDB at ${this.url} also has moved devices in ${other.name} of ${other.bucket}, which was not copied and which a delete would empty too. Move or drop those points first`,
        );
      }
    }
    for (const measurement of this.measurements) {
      await this.reader.paced(0, () => {
        checkHold();
        return admin.delete(measurement, selection);
      });
    }
  }

  private async findMeasurements(): Promise<void> {
    const { admin, control } = this.node;
    const wanted = await control.wanted();
    const layouts = this.state.layouts.map(({ layout }) => layout);
    const moved = layouts
      .flatMap((layout) => layoutChanges(layout, wanted))
      .find(({ setting }) => setting.endsWith('_BUCKET'));
    if (moved) {
      throw new InputError(
        `InfluxDB at ${this.url} holds data stored with ${moved.setting} ${moved.from}, but the settings give ${moved.to}. Reshard with the earlier setting, and run \`sluice migrate\` afterwards`,
      );
    }
    const { reader, state: meaning } = this;
    const shard = { reader, admin, meaning, settings: control.settings };
    // The settings' own names are used, since a default policy may be named otherwise on each node.
    const buckets = [admin.measurementOf(0).bucket];
    if (wanted.buckets.rollups !== wanted.buckets.minutes) buckets.push(control.records.home);
    for (const bucket of buckets) {
      const stored = await measurementsIn(shard, bucket);
      this.measurements.push(...stored.filter(({ name }) => holdsDevices(shard, name)));
    }
  }
}

/** A node keeps its own layout, and learns of whatever in the other's casts doubt on old windows. */
function joined(own: RecordedLayout | undefined, other: RecordedLayout): RecordedLayout {
  if (!own) return other;
  const later = meaningFromOf(other) > meaningFromOf(own) ? other : own;
  const state = own.state === 'complete' ? other.state : own.state;
  const { formerFields, formerMeasurements, oldRegisters } = revised([own, other], own, state);
  const { formerMeanings, bookingFrom } = later;
  return {
    ...own,
    state,
    formerFields,
    formerMeasurements,
    oldRegisters,
    formerMeanings,
    bookingFrom,
  };
}
