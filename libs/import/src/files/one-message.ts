import { readFileSync } from 'node:fs';
import { parsePublishTime, PUBLISH_TIME_ATTRIBUTE, type RawMessage } from '#readings';
import { type Attributes, parseJson, wholeMessage } from './message';

/**
 * Gives a file as the message that a worker would get if it were published now, with the `given`
 * attributes. A whole Pub/Sub message, alone or as the only one that gcloud pulled, is unwrapped.
 * Anything else is the body, byte for byte. `-` is standard input.
 */
export function messageOfFile(path: string, given: Attributes): RawMessage {
  const data = readFileSync(path === '-' ? 0 : path);
  const value = parseJson(new TextDecoder().decode(data));
  const only: unknown = Array.isArray(value) && value.length === 1 ? value[0] : value;
  const found = wholeMessage(only) ?? { data, attributes: {} };
  const attributes = { ...found.attributes, ...given };
  const publishTimeMs =
    parsePublishTime(attributes[PUBLISH_TIME_ATTRIBUTE]) ?? found.publishTimeMs ?? Date.now();
  return { data: found.data, attributes, publishTimeMs };
}
