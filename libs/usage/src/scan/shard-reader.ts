import { systemClock } from '#common';
import type { InfluxSettings } from '#config';
import type { ControlRecord, Node } from '#control';
import type { InfluxStore } from '#influx';
import { LocalAllowance } from '#leaky-bucket';
import { Reader } from '../read/reader';

export { DEVICES_PER_BATCH, type Scope } from '../read/reader';

const READ_BURST_SECONDS = 0.1;

/** A reader of one InfluxDB node, with that node's store for the commands that also write. */
export class ShardReader extends Reader {
  readonly shard: string;
  readonly store: InfluxStore;
  readonly control: ControlRecord;

  constructor(
    node: Node,
    ring: { locate(deviceId: string): string },
    { INFLUXDB_READ_RATE }: InfluxSettings,
  ) {
    super({
      queries: node.queries,
      allowance: new LocalAllowance(systemClock, INFLUXDB_READ_RATE, READ_BURST_SECONDS),
      owns: (deviceId) => ring.locate(deviceId) === node.name,
    });
    this.shard = node.name;
    this.store = node.store;
    this.control = node.control;
  }
}
