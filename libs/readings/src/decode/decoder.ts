import { parsePublishTime, PUBLISH_TIME_ATTRIBUTE } from './attributes';
import { Collector, NOTHING, Rules } from './collector';
import { FaultError } from '../model/fault';
import { JsonReader } from './json';
import { LineProtocolReader } from './line-protocol';
import type { Layout } from '../model/layout';
import {
  type BodyReader,
  type Decoded,
  type Decoding,
  type Decoder,
  type DecoderOptions,
  FORMAT_ATTRIBUTE,
  type Mapped,
  type MappingLane,
  type RawMessage,
} from './message';
import { printable, quote } from '../model/quote';
import { EARLIEST_MS } from './timestamp';

/** A publisher's clock may be this far ahead of Pub/Sub's. */
const MOST_AHEAD_MS = 300_000;

/** `position` is what a fault counts to say where in the body it is. */
const FORMATS = {
  json: { position: 'reading', Reader: JsonReader },
  'line-protocol': { position: 'line', Reader: LineProtocolReader },
} as const;

const SKIPPED: Decoded = { ...NOTHING, skipped: true };

const isOwnForm = ({ attributes }: RawMessage): boolean => attributes[FORMAT_ATTRIBUTE] === 'json';

/** This is no generator, since one of those would take more memory than the rest of a live message. */
class MessageDecoding implements Decoding {
  private opened: { collector: Collector; reader: BodyReader } | undefined;

  constructor(
    private readonly rules: Rules,
    private readonly message: RawMessage,
    private readonly publishedAtMs: number,
  ) {}

  step(): Decoded | undefined {
    try {
      const { collector, reader } = (this.opened ??= this.open());
      const progress = reader.readOn();
      if (progress === 'paused') return undefined;
      return progress === 'done' ? collector.finish() : SKIPPED;
    } catch (error) {
      return refused(error);
    }
  }

  private open(): { collector: Collector; reader: BodyReader } {
    const { rules, message, publishedAtMs } = this;
    const { layout, options } = rules;
    if (layout.journal) checkPublishTime(message, publishedAtMs);
    options.secondWatch?.startMessage(message.publishTimeMs);
    const { position, Reader } = FORMATS[isOwnForm(message) ? 'json' : (options.format ?? 'json')];
    // A replay or a retry has already shifted its times, and marks its messages to say so.
    const marks = isOwnForm(message) && !message.mapped ? 'start' : options.timestampMarks;
    const collector = new Collector(rules, publishedAtMs, position, marks);
    return { collector, reader: new Reader(message, collector) };
  }
}

export function createDecoder(layout: Layout, options: DecoderOptions = {}): Decoder {
  const rules = new Rules(layout, options);

  const decodeInSteps = (message: RawMessage, publishedAtMs: number): Decoding =>
    new MessageDecoding(rules, message, publishedAtMs);

  function decode(message: RawMessage, publishedAtMs: number): Decoded {
    const decoding = decodeInSteps(message, publishedAtMs);
    let decoded: Decoded | undefined;
    while (!decoded) decoded = decoding.step();
    return decoded;
  }

  /** Gives the outcome of a message that is not to be mapped. */
  function withoutMapping(message: RawMessage): RawMessage | Decoded | undefined {
    try {
      if (layout.journal) checkPublishTime(message, Infinity);
      return isOwnForm(message) ? message : undefined;
    } catch (error) {
      return refused(error);
    }
  }

  async function reshape(
    messages: readonly RawMessage[],
    lane: MappingLane,
  ): Promise<(RawMessage | Decoded)[]> {
    const known = messages.map(withoutMapping);
    const toMap = messages.filter((_, index) => !known[index]);
    const mapped = (toMap.length > 0 ? await options.mapper?.map(toMap, lane) : undefined) ?? [];
    const results: (RawMessage | Decoded)[] = [];
    let next = 0;
    for (const [index, message] of messages.entries()) {
      if (!known[index] && next === mapped.length) break;
      results.push(known[index] ?? reshaped(message, mapped[next++]));
    }
    return results;
  }

  return options.mapper ? { reshape, decode, decodeInSteps } : { decode, decodeInSteps };
}

/** Maps and decodes one message, for a command. */
export async function decodeOne(
  decoder: Decoder,
  message: RawMessage,
  publishedAtMs: number,
): Promise<Decoded> {
  const [body] = (await decoder.reshape?.([message], 'live')) ?? [message];
  return 'runs' in body ? body : decoder.decode(body, publishedAtMs);
}

function reshaped({ attributes, publishTimeMs }: RawMessage, result: Mapped): RawMessage | Decoded {
  if (result === undefined) return SKIPPED;
  if (!Buffer.isBuffer(result)) return { ...NOTHING, faults: [result] };
  return {
    data: result,
    // Decoding reads no other attribute, and copying them all is slow.
    attributes: {
      deviceId: attributes.deviceId,
      [FORMAT_ATTRIBUTE]: 'json',
      [PUBLISH_TIME_ATTRIBUTE]: attributes[PUBLISH_TIME_ATTRIBUTE],
    },
    publishTimeMs,
    mapped: true,
  };
}

/** A wrong publish time would give readings the wrong place among their versions, perhaps for good. */
function checkPublishTime({ attributes, publishTimeMs }: RawMessage, sentAtMs: number): void {
  const given = attributes[PUBLISH_TIME_ATTRIBUTE];
  const timeMs = given === undefined ? publishTimeMs : parsePublishTime(given);
  if (timeMs !== undefined && timeMs >= EARLIEST_MS && timeMs <= sentAtMs + MOST_AHEAD_MS) return;
  let problem = quote(given ?? new Date(publishTimeMs).toJSON());
  if (timeMs !== undefined) {
    problem += timeMs < EARLIEST_MS ? ', which is before 2000' : ', which is in the future';
  }
  throw new FaultError(
    'bad-timestamp',
    `the attribute ${PUBLISH_TIME_ATTRIBUTE} is ${problem}; send a past time in ISO 8601 with an offset, or leave it out`,
  );
}

/** Even an unforeseen error makes a dead letter. If it were thrown, every redelivery would repeat it. */
function refused(error: unknown): Decoded {
  const { reason, message: detail } =
    error instanceof FaultError
      ? error
      : new FaultError('unreadable', `decoding failed (${printable(String(error), 200)})`);
  return { ...NOTHING, faults: [{ reason, detail }] };
}
