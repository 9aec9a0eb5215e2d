import { randomUUID } from 'node:crypto';
import { openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';

let spool: { readonly file: number; size: number } | undefined;

/** The file loses its name at once, so that it is gone however the process ends. */
function openNameless(): number {
  const path = join(tmpdir(), `sluice-replay-${randomUUID()}`);
  const file = openSync(path, 'wx+', 0o600);
  unlinkSync(path);
  return file;
}

/** Moves a value out of memory, into a temporary file. The result reads it back. */
export function spooled<T>(value: T): () => T {
  const { file, size: position } = (spool ??= { file: openNameless(), size: 0 });
  const bytes = serialize(value);
  const { length } = bytes;
  try {
    writeFileSync(file, bytes);
  } catch (cause) {
    const why = (cause as Error).message;
    throw new Error(`Cannot write to ${tmpdir()} (${why}); make room, or set TMPDIR`, { cause });
  }
  spool.size += length;
  return () => {
    const found = Buffer.allocUnsafe(length);
    readSync(file, found, 0, length, position);
    return deserialize(found) as T;
  };
}
