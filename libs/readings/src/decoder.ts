import { Collector, NOTHING, Rules } from './collector';
import { FaultError } from './fault';
import { MESSAGE_FORMATS } from './formats';
import type { Layout } from './layout';
import { Mapping } from './mapping';
import {
  type Decoded,
  type Decoder,
  type DecoderOptions,
  FORMAT_ATTRIBUTE,
  type RawMessage,
} from './message';
import { printable } from './quote';

const SKIPPED: Decoded = { ...NOTHING, skipped: true };

const isOwnForm = ({ attributes }: RawMessage): boolean => attributes[FORMAT_ATTRIBUTE] === 'json';

/** Throws an `InputError` if the mapping does not compile. */
export function createDecoder(layout: Layout, options: DecoderOptions = {}): Decoder {
  const rules = new Rules(layout, options);

  function decode(message: RawMessage, publishedAtMs: number): Decoded {
    try {
      const format = MESSAGE_FORMATS[isOwnForm(message) ? 'json' : (options.format ?? 'json')];
      const collector = new Collector(rules, publishedAtMs, format.position);
      return format.read(message, collector) ? collector.finish() : SKIPPED;
    } catch (error) {
      return refused(error);
    }
  }

  if (options.mapping === undefined) return { decode };
  const mapping = new Mapping(
    options.mapping,
    layout.fields.map(({ name }) => name),
  );

  async function reshape(message: RawMessage): Promise<RawMessage | Decoded> {
    try {
      return isOwnForm(message) ? message : ((await mapping.apply(message)) ?? SKIPPED);
    } catch (error) {
      return refused(error);
    }
  }

  return { reshape, decode };
}

/** Even an unforeseen error makes a dead letter. If it were thrown, every redelivery would repeat it. */
function refused(error: unknown): Decoded {
  const { reason, message: detail } =
    error instanceof FaultError
      ? error
      : new FaultError('unreadable', `decoding failed (${printable(String(error), 200)})`);
  return { ...NOTHING, faults: [{ reason, detail }] };
}
