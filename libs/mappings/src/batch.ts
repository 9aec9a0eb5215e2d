// How messages and results cross between threads. Each crossing costs as much as decoding a few
// messages, and each object in it costs too, so a batch's bodies travel as one block of memory.
import type { Fault, Mapped, RawMessage } from '#readings';

export interface PackedMessages {
  readonly bodies: ArrayBuffer;
  /** As JSON, which is quicker to write and read than a clone of many small objects. */
  readonly envelopes: string;
}

export interface PackedResults {
  readonly bodies: ArrayBuffer;
  /** For each message, its result's length, or a fault, or null if it is skipped. */
  readonly outcomes: readonly (number | Fault | null)[];
}

type Envelope = [length: number, publishTimeMs: number, attributes: RawMessage['attributes']];

export function packMessages(messages: readonly RawMessage[]): PackedMessages {
  const envelopes = messages.map(({ data, publishTimeMs, attributes }): Envelope => [
    data.length,
    publishTimeMs,
    attributes,
  ]);
  return { bodies: join(messages.map(({ data }) => data)), envelopes: JSON.stringify(envelopes) };
}

export function unpackMessages({ bodies, envelopes }: PackedMessages): RawMessage[] {
  const next = cutter(bodies);
  return (JSON.parse(envelopes) as Envelope[]).map(([length, publishTimeMs, attributes]) => ({
    data: next(length),
    attributes,
    publishTimeMs,
  }));
}

export function packResults(results: readonly Mapped[]): PackedResults {
  return {
    bodies: join(results.filter((result) => Buffer.isBuffer(result))),
    outcomes: results.map((result) => (Buffer.isBuffer(result) ? result.length : (result ?? null))),
  };
}

export function unpackResults({ bodies, outcomes }: PackedResults): Mapped[] {
  const next = cutter(bodies);
  return outcomes.map((each) => (typeof each === 'number' ? next(each) : (each ?? undefined)));
}

/** Unlike `Buffer.concat`, it gives memory that nothing shares, which can be moved to a thread. */
function join(parts: readonly Buffer[]): ArrayBuffer {
  const whole = Buffer.allocUnsafeSlow(parts.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole.buffer;
}

function cutter(whole: ArrayBuffer): (length: number) => Buffer {
  let end = 0;
  return (length) => Buffer.from(whole, (end += length) - length, length);
}
