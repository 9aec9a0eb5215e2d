import { counted, InputError, UsageError } from '#common';
import {
  describeNote,
  type ImportChoices,
  type ImportOptions,
  InputFile,
  planReplay,
} from '#import';
import { isReservedKey, MS_PER_MINUTE, quote } from '#readings';
import { settingsFor } from '../command';
import { showProgress } from '../progress';
import { print } from './terminal';

export interface Flags extends ImportChoices {
  readonly topic?: string;
  readonly mapping?: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

async function optionsOf(flags: Flags): Promise<ImportOptions> {
  if (flags.topic === undefined && !flags.dryRun) {
    throw new UsageError('--topic is required, unless --dry-run is given');
  }
  const reserved = flags.attribute?.find(([key]) => isReservedKey(key));
  if (reserved) throw new UsageError(`--attribute ${reserved[0]}: Pub/Sub reserves goog… keys`);
  if (flags.device?.trim() === '') throw new UsageError('--device must not be empty');
  const settings = settingsFor([
    'TIME_ZONE',
    'USAGE_FIELDS',
    'DEVICE_TAG',
    'JOURNAL',
    'TIMESTAMP_MARKS',
    'LINE_PROTOCOL_DEVICE_TAG',
    'JOB_ATTRIBUTE',
  ]);
  const options: ImportOptions = {
    ...flags,
    zone: settings.TIME_ZONE,
    usageFields: settings.USAGE_FIELDS,
    deviceTag: settings.DEVICE_TAG,
    journal: settings.JOURNAL,
    usualMarks: settings.TIMESTAMP_MARKS,
    lineDeviceTag: settings.LINE_PROTOCOL_DEVICE_TAG,
    jobAttribute: settings.JOB_ATTRIBUTE,
    nowMs: Date.now(),
  };
  if (flags.mapping === undefined) return options;
  const { rowMappingOf } = await import('./mapping.js');
  return { ...options, rowMapping: await rowMappingOf(flags.mapping, options) };
}

export async function replay(names: readonly string[], flags: Flags): Promise<void> {
  const options = await optionsOf(flags);
  // Google's client is slow to load, and a dry run does without it.
  const destination = flags.dryRun
    ? undefined
    : (await import('./destination.js')).destinationOf(flags.topic ?? '', flags);
  const { job } = flags;
  if (job !== undefined) await (await import('./job.js')).checkJob(job, options, !destination);

  let badRows = 0;
  const onBadRow = (problem: string): void => {
    badRows++;
    console.error(problem);
  };
  const files: InputFile[] = [];
  for (const name of names) files.push(await InputFile.open(name, { ...options, onBadRow }));
  // A line that is redrawn would run into the list of bad rows.
  const endProgress = flags.skipBadRows ? undefined : showProgress(() => 'Checking the files');
  const plan = await planReplay(files, options).finally(endProgress);
  const { messages, rows, bytes, notes } = plan;
  for (const note of notes) console.error(describeNote(note));
  if (messages === 0) throw new InputError('The files hold nothing to publish');

  await destination?.approve(messages);
  const startMs = Date.now();
  const shiftMs = plan.shiftMsAt(startMs);
  const stream = plan.outgoing(shiftMs);
  await (destination ? destination.publish(stream, messages) : print(stream));

  const summary = {
    topic: destination?.name ?? null,
    dryRun: !destination,
    job,
    messages,
    bytes,
    rows,
    skippedRows: notes.reduce((sum, { skipped, count }) => sum + (skipped ? count : 0), 0),
    badRows,
    shiftMinutes: shiftMs / MS_PER_MINUTE,
    seconds: (Date.now() - startMs) / 1000,
    notes,
  };
  const sentence = [
    `${destination ? 'Published' : 'Would publish'} ${counted(messages, 'message')}`,
    rows > 0 ? ` with ${counted(rows, 'row')}` : '',
    destination ? ` to ${destination.name} in ${summary.seconds.toFixed(1)} s` : '',
    job ? `, as job ${quote(job)}` : '',
    flags.shiftToNow ? `, shifted by ${counted(summary.shiftMinutes, 'minute')}` : '',
    badRows > 0 ? `, without ${counted(badRows, 'bad row')}` : '',
  ].join('');
  // A dry run's stdout holds the messages and nothing else.
  const stdio = destination ? process.stdout : process.stderr;
  stdio.write(`${flags.json ? JSON.stringify(summary) : sentence}\n`);
}
