// The program of a mapping thread. It loads the mapping, and is then sent one batch at a time.
import { getHeapStatistics } from 'node:v8';
import { parentPort, workerData } from 'node:worker_threads';
import { mapFirst } from './apply';
import { type PackedMessages, type PackedResults, packResults, unpackMessages } from './batch';
import { loadMapping } from './load';
import type { MappingFile } from './mapping';

export interface ThreadData {
  readonly file: MappingFile;
  readonly fieldNames: readonly string[];
  /** Shared memory for the index and size of the message in hand. It outlasts a hang or an exit. */
  readonly progress: Int32Array;
}

export interface Reply extends PackedResults {
  /** How much more memory the thread holds than it did once the mapping was loaded. */
  readonly grownBytes: number;
}

function heldBytes(): number {
  const { total_heap_size, external_memory } = getHeapStatistics();
  return total_heap_size + external_memory;
}

async function serve({ file, fieldNames, progress }: ThreadData): Promise<void> {
  const mapping = await loadMapping(file, fieldNames);
  const startBytes = heldBytes();
  async function map(messages: PackedMessages): Promise<void> {
    const results = await mapFirst(mapping, unpackMessages(messages), (index, bodyBytes) => {
      progress[0] = index;
      progress[1] = bodyBytes;
    });
    const reply: Reply = { ...packResults(results), grownBytes: heldBytes() - startBytes };
    parentPort?.postMessage(reply, [reply.bodies]);
  }
  parentPort?.on('message', (messages: PackedMessages) => void map(messages));
}

// The first reply is the problem if the mapping is broken, since an error loses its class between threads.
serve(workerData as ThreadData).then(
  () => parentPort?.postMessage(undefined),
  (error: unknown) => parentPort?.postMessage((error as Error).message),
);
