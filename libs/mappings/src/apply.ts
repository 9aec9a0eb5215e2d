import { type Clock, systemClock } from '#common';
import {
  bytesOf,
  FaultError,
  type Mapped,
  type Mapper,
  parseJson,
  type RawMessage,
} from '#readings';
import { explain } from './javascript';
import type { MappingInput } from './map-function';
import { type Mapping, mappingFailed, timeLimitMs } from './mapping';

/** A batch ends early once it has taken this long, or its results this much memory. */
const BATCH_MS = 25;
const BATCH_RESULT_BYTES = 1024 * 1024;
const TICK_MS = 250;

const UNREAD = Symbol('unread');

/** What a mapping is given. It is a class because an object literal with a getter is many times slower to make. */
class Input implements MappingInput<unknown> {
  readonly attributes: MappingInput['attributes'];
  readonly publishTime: string;
  #data: unknown = UNREAD;

  constructor(
    readonly bytes: Buffer,
    { attributes, publishTimeMs }: RawMessage,
  ) {
    this.attributes = attributes;
    this.publishTime = new Date(publishTimeMs).toISOString();
  }

  get data(): unknown {
    if (this.#data === UNREAD) this.#data = parseJson(this.bytes);
    return this.#data;
  }
}

/**
 * Maps the first of some messages in turn, and at least one. `onStart` is told each one's index and
 * unzipped size. It never rejects.
 */
export async function mapFirst(
  mapping: Mapping,
  messages: readonly RawMessage[],
  onStart?: (index: number, bodyBytes: number) => void,
): Promise<Mapped[]> {
  const endMs = performance.now() + BATCH_MS;
  const results: Mapped[] = [];
  let resultBytes = 0;
  for (const message of messages) {
    try {
      onStart?.(results.length, message.data.length);
      const bytes = bytesOf(message);
      onStart?.(results.length, bytes.length);
      const result = await mapping(new Input(bytes, message));
      resultBytes += result?.length ?? 0;
      results.push(result);
    } catch (error) {
      const { reason, message: detail } =
        error instanceof FaultError ? error : mappingFailed(explain(error));
      results.push({ reason, detail });
    }
    if (resultBytes > BATCH_RESULT_BYTES || performance.now() > endMs) break;
  }
  return results;
}

/** The limit counts ticks, as `Watchdog` does, so that a pause of the process does not fail a good message. */
function withTimeLimit(mapping: Mapping, clock: Clock): Mapping {
  return (input) => {
    const limitMs = timeLimitMs(input.bytes.length);
    let ranMs = 0;
    let cancel: () => void;
    return new Promise<Buffer | undefined>((resolve, reject) => {
      const tick = (): void => {
        ranMs += TICK_MS;
        if (ranMs < limitMs) cancel = clock.after(TICK_MS, tick);
        else {
          const problem = `it did not finish in ${Math.round(limitMs / 1000)} s`;
          reject(mappingFailed(`${problem}; look for a promise that never settles`));
        }
      };
      cancel = clock.after(TICK_MS, tick);
      mapping(input).then(resolve, reject);
    }).finally(() => cancel());
  };
}

/** Runs a mapping on this thread, where an endless wait is given up but a loop cannot be stopped. */
export function inProcess(mapping: Mapping, clock: Clock = systemClock): Mapper {
  const limited = withTimeLimit(mapping, clock);
  // A dead letter keeps the original message, so the mapping gets a copy that it may change.
  const copyOf = ({ data, attributes, publishTimeMs }: RawMessage): RawMessage => ({
    data: Buffer.from(data),
    attributes: { ...attributes },
    publishTimeMs,
  });
  return { map: (messages) => mapFirst(limited, messages.map(copyOf)) };
}
