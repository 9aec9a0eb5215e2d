import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { counted, UsageError } from '#common';
import { isReservedKey, MS_PER_MINUTE } from '#readings';
import { showProgress } from '../progress';
import { settingsFor } from '../command';
import { check } from './check';
import { openInput } from './input';
import { describeNote } from './notes';
import type { Flags, Options } from './options';
import { outgoing } from './outgoing';
import { openSource, type Source } from './source';
import { print } from './terminal';

function optionsOf(flags: Flags): Options {
  if (flags.topic === undefined && !flags.dryRun) {
    throw new UsageError('--topic is required, unless --dry-run is given');
  }
  const reserved = flags.attribute?.find(([key]) => isReservedKey(key));
  if (reserved) throw new UsageError(`--attribute ${reserved[0]}: Pub/Sub reserves goog… keys`);
  if (flags.device?.trim() === '') throw new UsageError('--device must not be empty');
  const settings = settingsFor(['TIME_ZONE', 'USAGE_FIELDS', 'DEVICE_TAG']);
  return {
    ...flags,
    zone: settings.TIME_ZONE,
    usageFields: settings.USAGE_FIELDS.map(({ name }) => name),
    deviceTag: settings.DEVICE_TAG,
    nowMs: Date.now(),
  };
}

/** A private path that is gone when the process is, however it ends short of SIGKILL. */
function scratchFile(): string {
  const folder = mkdtempSync(join(tmpdir(), 'sluice-replay-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  process.once('SIGINT', () => process.exit(130)).once('SIGTERM', () => process.exit(143));
  return join(folder, 'input');
}

export async function replay(files: readonly string[], flags: Flags): Promise<void> {
  const options = optionsOf(flags);
  const destination = flags.dryRun
    ? undefined
    : (await import('./destination.js')).destinationOf(flags);

  const sources: Source[] = [];
  for (const file of files) {
    sources.push(await openSource(await openInput(file, flags.encoding, scratchFile), options));
  }
  const endProgress = showProgress(() => 'Checking the files');
  const checked = await check(sources, options).finally(endProgress);
  const { messages, rows, bytes, notes } = checked;
  for (const note of notes) console.error(describeNote(note));
  if (messages === 0) throw new Error('The files hold nothing to publish');

  await destination?.approve(messages);
  const startMs = Date.now();
  const shiftMs = checked.shiftMsAt(startMs);
  const stream = outgoing(sources, options, shiftMs);
  if (destination) await destination.publish(stream, messages);
  else for await (const { message } of stream) await print(message);

  const summary = {
    topic: destination?.name ?? null,
    dryRun: !destination,
    messages,
    bytes,
    rows,
    skippedRows: notes.reduce((sum, { skipped, count }) => sum + (skipped ? count : 0), 0),
    shiftMinutes: shiftMs / MS_PER_MINUTE,
    seconds: (Date.now() - startMs) / 1000,
    notes,
  };
  const sentence = [
    `${destination ? 'Published' : 'Would publish'} ${counted(messages, 'message')}`,
    rows > 0 ? ` with ${counted(rows, 'row')}` : '',
    destination ? ` to ${destination.name} in ${summary.seconds.toFixed(1)} s` : '',
    flags.shiftToNow ? `, shifted by ${counted(summary.shiftMinutes, 'minute')}` : '',
  ].join('');
  // A dry run's stdout holds the messages and nothing else.
  const stdio = destination ? process.stdout : process.stderr;
  stdio.write(`${flags.json ? JSON.stringify(summary) : sentence}\n`);
}
