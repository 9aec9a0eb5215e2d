import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let folder: string | undefined;

function privateFolder(): string {
  const path = mkdtempSync(join(tmpdir(), 'sluice-replay-'));
  process.once('exit', () => rmSync(path, { recursive: true, force: true }));
  process.once('SIGINT', () => process.exit(130)).once('SIGTERM', () => process.exit(143));
  return path;
}

/** A new private path that is gone when the process is, however it ends short of SIGKILL. */
export function scratchFile(): string {
  return join((folder ??= privateFolder()), randomUUID());
}
