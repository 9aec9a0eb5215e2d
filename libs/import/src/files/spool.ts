import { openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';

/** This many items are written together, and are in memory together when they are read. */
const BLOCK_ITEMS = 128;

/** All the lists share one file. */
let store: { readonly file: number; size: number } | undefined;

/** The file loses its name at once, so that it is gone however the process ends. */
function openNameless(): number {
  const path = join(tmpdir(), `sluice-replay-${process.pid}-${Math.random()}`);
  const file = openSync(path, 'wx+', 0o600);
  unlinkSync(path);
  return file;
}

/** A list that is kept in a temporary file, since it may not fit in memory. */
export class Spool<T> {
  private readonly blocks: { position: number; length: number }[] = [];

  add(items: readonly T[]): void {
    for (let at = 0; at < items.length; at += BLOCK_ITEMS) {
      const bytes = serialize(items.slice(at, at + BLOCK_ITEMS));
      try {
        store ??= { file: openNameless(), size: 0 };
        writeFileSync(store.file, bytes);
      } catch (cause) {
        const why = (cause as Error).message;
        throw new Error(`Cannot write to ${tmpdir()} (${why}); make room, or set TMPDIR`, {
          cause,
        });
      }
      this.blocks.push({ position: store.size, length: bytes.length });
      store.size += bytes.length;
    }
  }

  *batches(): Generator<T[]> {
    for (const { position, length } of this.blocks) {
      const bytes = Buffer.allocUnsafe(length);
      if (store) readSync(store.file, bytes, 0, length, position);
      yield deserialize(bytes) as T[];
    }
  }

  *items(): Generator<T> {
    for (const batch of this.batches()) yield* batch;
  }
}
