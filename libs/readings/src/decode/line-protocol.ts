import { gunzip, isMarkedGzip, startsLikeGzip, textOf, withinLimit } from './body';
import type { Collector, Destination } from './collector';
import { LIMITS } from '../model/limits';
import { LineScanner } from './line-scanner';
import type { BodyReader, RawMessage } from './message';
import { quote } from '../model/quote';

const BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;

/**
 * Telegraf's `content_encoding` and `base64_data` set no attribute. Neither can be taken for plain
 * lines, as gzip is not UTF-8 and base64 has no space. It applies base64 first, then gzip.
 */
function linesOf(message: RawMessage): string {
  const { data } = message;
  const zipped = isMarkedGzip(message) || startsLikeGzip(data);
  const text = textOf(zipped ? gunzip(data) : withinLimit(data));
  return text.length % 4 === 0 && BASE64.test(text) ? textOf(Buffer.from(text, 'base64')) : text;
}

/** Reads a body of line protocol. It is skipped if it has lines, and all are of other measurements. */
export class LineProtocolReader implements BodyReader {
  private readonly scanner: LineScanner;
  private head: string | undefined;
  private destination: Destination | 'other-measurement' | 'malformed' = 'malformed';
  private hasTakenALine = false;

  constructor(
    private readonly message: RawMessage,
    private readonly collector: Collector,
  ) {
    this.scanner = new LineScanner(linesOf(message));
  }

  readOn(): 'paused' | 'done' | 'skipped' {
    while (!this.collector.endsStep()) {
      if (this.scanner.advance()) this.readLine();
      else return this.hasTakenALine || this.head === undefined ? 'done' : 'skipped';
    }
    return 'paused';
  }

  private readLine(): void {
    const { scanner, collector } = this;
    collector.expect(1);
    collector.position = scanner.lineNumber;
    const line = scanner.line();
    if (line && line.head !== this.head) {
      this.head = line.head;
      this.destination = destinationOf(line.head, this.message, collector);
    }
    if (!line || this.destination === 'malformed') {
      collector.fault({
        reason: 'unreadable',
        detail: `${quote(scanner.consumed())} is not line protocol; send measurement,tag=value field=value timestamp, with no key twice, or check MESSAGE_FORMAT`,
      });
    } else if (this.destination === 'other-measurement') {
      return;
    } else {
      collector.add(this.destination, line.timestamp, line.fields);
    }
    this.hasTakenALine = true;
  }
}

function destinationOf(
  escapedHead: string,
  { attributes }: RawMessage,
  collector: Collector,
): Destination | 'other-measurement' | 'malformed' {
  const { layout, options } = collector.rules;
  const head = new LineScanner(escapedHead).head();
  if (!head) return 'malformed';
  if (head.measurement !== (options.lineMeasurement ?? head.measurement)) {
    return 'other-measurement';
  }
  const deviceTag = options.lineDeviceTag ?? layout.deviceTag;
  const { tags } = head;
  const deviceId = Object.hasOwn(tags, deviceTag) ? tags[deviceTag] : attributes.deviceId;
  if (deviceId === undefined) {
    collector.fault({
      reason: 'bad-device',
      detail: `there is no tag ${quote(deviceTag)} in ${quote(escapedHead)}; name the tag that holds the device id in LINE_PROTOCOL_DEVICE_TAG`,
    });
    return 'refused';
  }
  Reflect.deleteProperty(tags, deviceTag);
  // A slice would keep the whole body in memory for as long as the id is held, so it is copied.
  const fits = deviceId.length <= LIMITS.tagValueLength;
  return collector.destinationOf(fits ? Buffer.from(deviceId).toString() : deviceId, tags);
}
