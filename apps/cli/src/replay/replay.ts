import { counted, InputError, UsageError } from '#common';
import {
  describeNote,
  type ImportChoices,
  type ImportOptions,
  type InputFormat,
  openInput,
  openSource,
  planReplay,
  ROW_FORMATS,
  type Source,
} from '#import';
import { isReservedKey, MS_PER_MINUTE, quote } from '#readings';
import { settingsFor } from '../command';
import { write } from '../output';
import { showProgress } from '../progress';
import { scratchFile } from './scratch';
import { lineOf } from './terminal';

interface Flags extends ImportChoices {
  readonly topic?: string;
  readonly inputFormat?: InputFormat;
  readonly mapping?: string;
  readonly encoding?: string;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
  readonly json?: boolean;
}

const CSV_FLAGS = /^(time|timeFormat|decimal|repeatedHour|mapping|headerLine)$/;
const ROW_FLAGS = /^(deviceColumn|field|tag|gap|skipBadRows|timestampMarks|measurement)$/;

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

function refuseIdleFlags(sources: readonly Source[], flags: Flags): void {
  const hasCsv = sources.some(({ format }) => format === 'csv');
  const hasRows = sources.some(({ format }) => ROW_FORMATS.includes(format));
  const idle = Object.keys(flags).find(
    (flag) => (!hasCsv && CSV_FLAGS.test(flag)) || (!hasRows && ROW_FLAGS.test(flag)),
  );
  if (idle === undefined) return;
  const flag = idle.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  const [{ input, format }] = sources;
  const remedy =
    idle === 'timestampMarks'
      ? "messages follow the worker's TIMESTAMP_MARKS, unless they have the attribute sluice-format=json"
      : 'leave it out, or give --input-format csv';
  throw new UsageError(
    `--${flag} is for CSV${ROW_FLAGS.test(idle) ? ' and line protocol' : ''}, but ${input.name} is read as ${format}; ${remedy}`,
  );
}

export async function replay(files: readonly string[], flags: Flags): Promise<void> {
  const options = await optionsOf(flags);
  // Google's client is slow to load, and a dry run does without it.
  const destination = flags.dryRun
    ? undefined
    : (await import('./destination.js')).destinationOf(flags.topic ?? '', flags);
  const job =
    flags.job === undefined ? undefined : { id: flags.job, ...(await import('./job.js')) };
  await job?.checkJob(job.id, options, !destination);

  const sources: Source[] = [];
  for (const file of files) {
    const input = await openInput(file, flags.encoding, scratchFile);
    sources.push(await openSource(input, options, flags.inputFormat));
  }
  refuseIdleFlags(sources, flags);
  // A line that is redrawn would run into the list of bad rows.
  const endProgress = flags.skipBadRows ? undefined : showProgress(() => 'Checking the files');
  let badRows = 0;
  const plan = await planReplay(sources, options, (problem) => {
    badRows++;
    console.error(problem);
  }).finally(endProgress);
  const { messages, rows, bytes, notes } = plan;
  for (const note of notes) console.error(describeNote(note));
  if (messages === 0) throw new InputError('The files hold nothing to publish');

  await destination?.approve(messages);
  const startMs = Date.now();
  const shiftMs = plan.shiftMsAt(startMs);
  const stream = plan.outgoing(shiftMs);
  if (destination)
    await destination.publish(job?.announcing(stream, job.id, messages) ?? stream, messages);
  else for await (const { message } of stream) await write(`${lineOf(message)}\n`);

  const summary = {
    topic: destination?.name ?? null,
    dryRun: !destination,
    job: flags.job,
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
    job ? `, as job ${quote(job.id)}` : '',
    flags.shiftToNow ? `, shifted by ${counted(summary.shiftMinutes, 'minute')}` : '',
    badRows > 0 ? `, without ${counted(badRows, 'bad row')}` : '',
  ].join('');
  // A dry run's stdout holds the messages and nothing else.
  const stdio = destination ? process.stdout : process.stderr;
  stdio.write(`${flags.json ? JSON.stringify(summary) : sentence}\n`);
}
