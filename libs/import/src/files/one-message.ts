import { readFileSync } from 'node:fs';
import { parsePublishTime, PUBLISH_TIME_ATTRIBUTE, type RawMessage } from '#readings';
import { type Attributes, type FileMessage, parseJson, wholeMessage } from './message';

/**
 * A file as one message. A whole Pub/Sub message, alone or as the only one that gcloud pulled, is
 * unwrapped; anything else is the body, byte for byte. `-` is standard input.
 */
export function readOneMessage(path: string): FileMessage {
  const data = readFileSync(path === '-' ? 0 : path);
  const value = parseJson(new TextDecoder().decode(data));
  const only: unknown = Array.isArray(value) && value.length === 1 ? value[0] : value;
  return wholeMessage(only) ?? { data, attributes: {} };
}

/** A file as the message that a worker would get if it were published now, with the `given` attributes. */
export function messageOfFile(path: string, given: Attributes): RawMessage {
  const found = readOneMessage(path);
  const attributes = { ...found.attributes, ...given };
  const publishTimeMs =
    parsePublishTime(attributes[PUBLISH_TIME_ATTRIBUTE]) ?? found.publishTimeMs ?? Date.now();
  return { data: found.data, attributes, publishTimeMs };
}
