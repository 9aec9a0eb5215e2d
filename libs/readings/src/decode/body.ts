import { constants, gunzipSync } from 'node:zlib';
import { FaultError } from '../model/fault';
import { LIMITS } from '../model/limits';
import { checkJsonLimits } from './json-limits';
import type { RawMessage } from './message';
import { printable } from '../model/quote';

type Body = Pick<RawMessage, 'data' | 'attributes'>;

const ENCODING_ATTRIBUTE = 'content-encoding';

/** A smaller body is cheap to parse whatever its structure. */
const UNCHECKED_BYTES = 1024 * 1024;

/** Decoding drops a byte order mark. */
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** Gives the body, decompressed. It throws a `FaultError` if that fails, or gives too much. */
export function bytesOf(message: Body): Buffer {
  return isMarkedGzip(message) ? gunzip(message.data) : withinLimit(message.data);
}

export function isMarkedGzip({ attributes }: Body): boolean {
  return attributes[ENCODING_ATTRIBUTE]?.toLowerCase() === 'gzip';
}

export const startsLikeGzip = (data: Buffer): boolean => data[0] === 0x1f && data[1] === 0x8b;

export function withinLimit(data: Buffer): Buffer {
  if (data.length > LIMITS.bodyBytes) throw tooLarge();
  return data;
}

export function gunzip(data: Buffer): Buffer {
  try {
    // Gzip ends with its unzipped size. One chunk of that size saves joining many into a copy.
    const statedBytes = data.length < 4 ? 0 : data.readUInt32LE(data.length - 4);
    const chunkSize = Math.min(statedBytes, LIMITS.bodyBytes) + constants.Z_DEFAULT_CHUNK;
    return gunzipSync(data, { chunkSize, maxOutputLength: LIMITS.bodyBytes });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ERR_BUFFER_TOO_LARGE') throw tooLarge();
    throw new FaultError(
      'unreadable',
      `the body does not unzip (${message}); send whole gzip, or plain text without the attribute ${ENCODING_ATTRIBUTE}`,
      { cause: error },
    );
  }
}

function tooLarge(): FaultError {
  return new FaultError(
    'over-limit',
    `the body is over ${LIMITS.bodyBytes / 2 ** 20} MiB uncompressed; send it in parts`,
  );
}

export function textOf(bytes: Buffer): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new FaultError(
      'unreadable',
      `the body is not UTF-8 text; send UTF-8, or if it is compressed, gzip with the attribute ${ENCODING_ATTRIBUTE}=gzip`,
    );
  }
}

export function parseJson(bytes: Buffer): unknown {
  if (bytes.length > UNCHECKED_BYTES) checkJsonLimits(bytes);
  const text = textOf(bytes);
  try {
    return JSON.parse(text);
  } catch (error) {
    const cause = printable((error as Error).message, 120);
    throw new FaultError(
      'unreadable',
      `the body is not JSON (${cause}); send one JSON object or array, or check MESSAGE_FORMAT`,
    );
  }
}

/** Tells whether a body is over a size, as it is or once unzipped. It unzips no more than that. */
export function isLargerThan({ data }: Body, bytes: number): boolean {
  if (data.length > bytes) return true;
  if (!startsLikeGzip(data)) return false;
  try {
    gunzipSync(data, { maxOutputLength: bytes });
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
  }
}
