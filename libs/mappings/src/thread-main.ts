// The program of a mapping thread. `MappingThread` calls `load` once, and then `map` for each batch.
import { getHeapStatistics } from 'node:v8';
import { move, transferableSymbol, valueSymbol } from 'piscina';
import { mapFirst } from './apply';
import { type PackedMessages, type PackedResults, packResults, unpackMessages } from './batch';
import { loadMapping } from './load';
import type { Mapping, MappingFile } from './mapping';

export interface LoadTask {
  readonly file: MappingFile;
  readonly fieldNames: readonly string[];
  /** Shared memory for the index and size of the message in hand. It outlasts a hang or an exit. */
  readonly progress: Int32Array;
}

export interface Reply extends PackedResults {
  /** How much more memory the thread holds than it did once the mapping was loaded. */
  readonly grownBytes: number;
}

let loaded: { mapping: Mapping; progress: Int32Array; heldBytes: number };

function heldBytes(): number {
  const { total_heap_size, external_memory } = getHeapStatistics();
  return total_heap_size + external_memory;
}

/** Gives the problem if the mapping is broken, since an error loses its class between threads. */
export async function load({ file, fieldNames, progress }: LoadTask): Promise<string | undefined> {
  try {
    loaded = { mapping: await loadMapping(file, fieldNames), progress, heldBytes: heldBytes() };
    return undefined;
  } catch (error) {
    return (error as Error).message;
  }
}

export async function map(messages: PackedMessages): Promise<unknown> {
  const { mapping, progress } = loaded;
  const results = await mapFirst(mapping, unpackMessages(messages), (index, bodyBytes) => {
    progress[0] = index;
    progress[1] = bodyBytes;
  });
  const reply: Reply = { ...packResults(results), grownBytes: heldBytes() - loaded.heldBytes };
  return move({ [transferableSymbol]: [reply.bodies], [valueSymbol]: reply });
}
