import { gunzipSync } from 'node:zlib';
import { startsLikeGzip } from './body';
import type { RawMessage } from './message';

/** Tells whether a body is over a size, as it is or once unzipped. It unzips no more than that. */
export function isLargerThan({ data }: RawMessage, bytes: number): boolean {
  if (data.length > bytes) return true;
  if (!startsLikeGzip(data)) return false;
  try {
    gunzipSync(data, { maxOutputLength: bytes });
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
  }
}
