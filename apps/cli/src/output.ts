import { once } from 'node:events';
import type { Writable } from 'node:stream';

export function warn(warning: string): void {
  console.error(`Warning: ${warning}`);
}

export function printJson(report: object): void {
  console.log(JSON.stringify(report, null, 2));
}

/** Waits for a slow reader, so that long output does not pile up in memory. */
export async function write(text: string, out: Writable = process.stdout): Promise<void> {
  if (!out.write(text)) await once(out, 'drain');
}
