// The program of a mapping thread. It is sent a `LoadTask` once, and then one batch at a time.
import { getHeapStatistics } from 'node:v8';
import { parentPort } from 'node:worker_threads';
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

/** Replies with the problem if the mapping is broken, since an error loses its class between threads. */
async function load({ file, fieldNames, progress }: LoadTask): Promise<void> {
  try {
    loaded = { mapping: await loadMapping(file, fieldNames), progress, heldBytes: heldBytes() };
    parentPort?.postMessage(undefined);
  } catch (error) {
    parentPort?.postMessage((error as Error).message);
  }
}

async function map(messages: PackedMessages): Promise<void> {
  const { mapping, progress } = loaded;
  const results = await mapFirst(mapping, unpackMessages(messages), (index, bodyBytes) => {
    progress[0] = index;
    progress[1] = bodyBytes;
  });
  const reply: Reply = { ...packResults(results), grownBytes: heldBytes() - loaded.heldBytes };
  parentPort?.postMessage(reply, [reply.bodies]);
}

parentPort?.on('message', (task: LoadTask | PackedMessages) => {
  void ('file' in task ? load(task) : map(task));
});
