import { bytesOf, parseJson } from './body';
import type { Collector, Destination } from './collector';
import type { BodyReader, RawMessage } from './message';
import { quote } from '../model/quote';
import type { Tags } from './series-namer';

type Item = Record<string, unknown>;

export const isObject = (value: unknown): value is Item =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Reads a body in Sluice's own form, and names a series once for each stretch of objects that share it. */
export class JsonReader implements BodyReader {
  private readonly body: unknown;
  private readonly attributeId: string | undefined;
  private itemsRead = 0;
  private destination: Destination | undefined;
  private deviceId: unknown;
  private tags: Tags | undefined;
  /** The keys of `tags`, listed when first compared. */
  private tagKeys: string[] | undefined;

  constructor(
    message: RawMessage,
    private readonly collector: Collector,
  ) {
    this.body = parseJson(bytesOf(message));
    this.attributeId = message.attributes.deviceId;
  }

  readOn(): 'paused' | 'done' {
    const { body, collector } = this;
    if (!Array.isArray(body)) {
      this.read(body);
      return 'done';
    }
    while (this.itemsRead < body.length) {
      if (collector.endsStep()) return 'paused';
      collector.position++;
      this.read(body[this.itemsRead++]);
    }
    return 'done';
  }

  private read(item: unknown): void {
    if (!isObject(item)) {
      this.collector.expect(1);
      this.notAReading(item);
    } else if (item.readings === undefined) {
      this.collector.expect(1);
      this.collector.add(this.destinationOf(item), item.timestamp, item);
    } else if (Array.isArray(item.readings)) {
      this.readGroup(item, item.readings);
    } else {
      this.badShape(`readings is ${quote(item.readings)}; send an array of readings`, item);
    }
  }

  private readGroup(group: Item, readings: readonly unknown[]): void {
    const { collector } = this;
    collector.expect(readings.length);
    const destination = this.destinationOf(group);
    for (const { name } of collector.rules.layout.fields) {
      if (Object.hasOwn(group, name)) {
        this.badShape(
          `${name} stands beside readings, where it is not stored; move it into them`,
          group,
        );
      }
    }
    // Readings are numbered through the whole message, and the group itself is not one.
    collector.position = Math.max(0, collector.position - 1);
    for (let i = 0; i < readings.length; i++) {
      const reading = readings[i];
      collector.position++;
      if (!isObject(reading)) {
        this.notAReading(reading, group);
      } else if (this.namesAnotherSeries(reading)) {
        this.badShape(
          'its deviceId or tags differ from those beside readings; send one object for each series',
          group,
        );
      } else {
        collector.add(destination, reading.timestamp, reading);
      }
    }
  }

  private destinationOf(item: Item): Destination {
    const deviceId = item.deviceId ?? this.attributeId;
    const tags = item.tags ?? undefined;
    if (this.destination && deviceId === this.deviceId && this.hasSameTags(tags)) {
      return this.destination;
    }
    if (tags !== undefined && !isObject(tags)) {
      this.collector.fault(
        {
          reason: 'bad-tag',
          detail: `tags is ${quote(tags)}; send an object, such as {"site": "seoul"}`,
        },
        this.collector.deviceOf(deviceId),
      );
      return 'refused';
    }
    this.deviceId = deviceId;
    this.tags = tags;
    this.tagKeys = undefined;
    return (this.destination = this.collector.destinationOf(deviceId, tags));
  }

  private hasSameTags(tags: unknown): boolean {
    if (this.tags === undefined || !isObject(tags)) return tags === this.tags;
    const keys = (this.tagKeys ??= Object.keys(this.tags));
    let at = 0;
    for (const key in tags) if (key !== keys[at++] || tags[key] !== this.tags[key]) return false;
    return at === keys.length;
  }

  private namesAnotherSeries({ deviceId, tags }: Item): boolean {
    return (
      (deviceId !== undefined && deviceId !== this.deviceId) ||
      (tags !== undefined && !this.hasSameTags(tags ?? undefined))
    );
  }

  private notAReading(value: unknown, group?: Item): void {
    this.badShape(
      `found ${quote(value)} where a reading belongs; send an object with a timestamp and fields`,
      group,
    );
  }

  private badShape(detail: string, item: Item | undefined): void {
    const deviceId = this.collector.deviceOf(item?.deviceId ?? this.attributeId);
    this.collector.fault({ reason: 'bad-shape', detail }, deviceId);
  }
}
