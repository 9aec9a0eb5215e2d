/** A dead letter, and its two stored forms (version 1): a line of a file, and a topic's message. */
import { z } from 'zod/v3';
import { Added, fitValue, type OutgoingMessage, unwrap, wrap } from '#pubsub';
import { type Fault, FORMAT_ATTRIBUTE, JOB_TOTAL_ATTRIBUTE, type RawMessage } from '#readings';

/** The reason of a message that something else put on the dead-letter topic. */
export const UNKNOWN_REASON = 'unknown';

export interface DeadLetter extends RawMessage {
  readonly messageId: string;
  /** The faults' reasons in order, each once. They are any text, since a later version may know more. */
  readonly reasons: readonly string[];
  readonly detail: string;
  readonly partlyStored: boolean;
}

export function letterOf(
  { id, data, attributes, publishTimeMs }: RawMessage & { readonly id: string },
  faults: readonly Fault[],
  partlyStored: boolean,
): DeadLetter {
  return {
    messageId: id,
    data,
    attributes,
    publishTimeMs,
    reasons: [...new Set(faults.map(({ reason }) => reason))],
    detail: [...new Set(faults.map(({ detail }) => detail))].join('\n'),
    partlyStored,
  };
}

export function toLine(letter: DeadLetter): string {
  return JSON.stringify({
    version: 1,
    reason: letter.reasons[0],
    reasons: letter.reasons,
    detail: letter.detail,
    partlyStored: letter.partlyStored,
    messageId: letter.messageId,
    publishTime: new Date(letter.publishTimeMs).toISOString(),
    attributes: letter.attributes,
    data: letter.data.toString('base64'),
  });
}

const LINE = z.object({
  version: z.literal(1),
  reasons: z.array(z.string()).min(1),
  detail: z.string(),
  partlyStored: z.boolean(),
  messageId: z.string(),
  publishTime: z.string().datetime(),
  attributes: z.record(z.string(), z.string()),
  data: z.string().regex(/^[A-Za-z0-9+/]*={0,2}$/),
});

/** Throws a `SyntaxError` if the line is not JSON. Undefined if it is not in version 1's form. */
export function fromLine(line: string): DeadLetter | undefined {
  const { data: found } = LINE.safeParse(JSON.parse(line));
  return (
    found && {
      messageId: found.messageId,
      data: Buffer.from(found.data, 'base64'),
      attributes: found.attributes,
      publishTimeMs: Date.parse(found.publishTime),
      reasons: found.reasons,
      detail: found.detail,
      partlyStored: found.partlyStored,
    }
  );
}

export function toMessage(letter: DeadLetter): OutgoingMessage {
  return {
    data: letter.data,
    attributes: wrap(letter.attributes, {
      [Added.reason]: letter.reasons[0],
      ...(letter.reasons.length > 1 && { [Added.reasons]: letter.reasons.join(',') }),
      [Added.detail]: fitValue(letter.detail),
      [Added.partlyStored]: String(letter.partlyStored),
      [Added.messageId]: letter.messageId,
      [Added.publishTime]: new Date(letter.publishTimeMs).toISOString(),
    }),
  };
}

/** A subscription's own dead-letter policy may forward to the same topic, with no reason. */
export function fromMessage(message: RawMessage & { readonly id: string }): DeadLetter {
  const { attributes } = message;
  const original = unwrap(attributes) ?? message;
  return {
    messageId: attributes[Added.messageId] ?? message.id,
    data: message.data,
    attributes: original.attributes,
    publishTimeMs: original.publishTimeMs,
    reasons: (attributes[Added.reasons] ?? attributes[Added.reason] ?? UNKNOWN_REASON).split(','),
    detail: attributes[Added.detail] ?? 'Sluice did not put this message on the topic',
    partlyStored: attributes[Added.partlyStored] !== 'false',
  };
}

/**
 * A message in Sluice's own form that keeps a letter's attributes, which filters may depend on. Its
 * first publish time gives it its place in the journal. To `overwrite`, it goes as a new message.
 * It is no longer part of its job, which has counted it already and would discard it if cancelled.
 */
export function toRetry(
  letter: DeadLetter,
  body: unknown,
  { overwrite, jobAttribute }: { overwrite: boolean; jobAttribute: string },
): OutgoingMessage {
  const dropped = ['content-encoding', jobAttribute, JOB_TOTAL_ATTRIBUTE];
  const attributes = Object.fromEntries(
    Object.entries(letter.attributes).filter(([key]) => !dropped.includes(key)),
  );
  attributes[FORMAT_ATTRIBUTE] = 'json';
  const published = { [Added.publishTime]: new Date(letter.publishTimeMs).toISOString() };
  return {
    data: Buffer.from(JSON.stringify(body)),
    attributes: wrap(attributes, overwrite ? {} : published),
  };
}
