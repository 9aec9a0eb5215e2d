import {
  type Census,
  type ReasonCount,
  Retrier,
  type RetryReport,
  type Selection,
  setAsideFiles,
  SOURCE_SETTINGS,
  Sources,
  takeCensus,
  type WithheldValue,
} from '#dead-letters';
import { MESSAGE_SETTINGS } from '#config';
import { describeStored } from '#control';
import { printable, quote } from '#readings';
import { withShards } from '#usage';
import { settingsFor, storeSettingsFor } from '../command';
import { openDecoder } from '../decode/open-decoder';
import { printJson, warn } from '../output';
import { publisherFor } from './retry-topic';

export interface Flags extends Selection {
  readonly topic?: string;
  readonly overwrite?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

function printReasons(reasons: readonly ReasonCount[]): void {
  for (const { reason, count, partlyStored, oldest, newest, examples } of reasons) {
    const partly = partlyStored > 0 ? ` (${partlyStored} partly stored)` : '';
    console.log(`\n${printable(reason, 60)}: ${count}${partly}, published ${oldest} to ${newest}`);
    for (const { messageId, detail } of examples) {
      for (const line of detail.split('\n'))
        console.log(`  ${printable(`${messageId}: ${line}`, 1000)}`);
    }
  }
}

function printCensus(title: string, { total, sources, reasons }: Census): void {
  for (const { name, count, error, absent } of sources) {
    console.log(`${title} ${name}: ${error === undefined ? count : 'unknown'}`);
    if (!absent) continue;
    console.log(
      '  That directory does not exist. A worker makes it with its first letter; if yours runs elsewhere, set DEAD_LETTER_DIR as it has it.',
    );
  }
  const copies = sources.reduce((sum, { count }) => sum + count, 0) - total;
  if (copies > 0)
    console.log(`Of those, copies of another: ${copies}. Different letters: ${total}.`);
  printReasons(reasons);
}

function printWithheld({ series, time, field, value, stored }: WithheldValue): void {
  const why =
    stored === null ? 'a later dead letter has that minute' : `${quote(stored)} is stored`;
  console.log(`Withheld: ${printable(series, 500)} ${time} ${field}=${quote(value)}, as ${why}`);
}

function printRetry({ topic, letters, values, remaining }: RetryReport, asideIn: string): void {
  console.log(
    topic === null
      ? `Dry run: nothing was sent or removed. Values to send: ${values.sent}.`
      : `Values sent to ${topic}: ${values.sent}.`,
    `Already stored: ${values.alreadyStored}. Withheld: ${values.withheld}.`,
  );
  console.log(`Dead letters settled: ${letters.settled}. Still undecodable: ${letters.remaining}.`);
  if (letters.setAside > 0) {
    console.log(`Set aside in ${asideIn}, since they hold values left out: ${letters.setAside}.`);
  }
  printReasons(remaining);
  if (letters.remaining > 0) {
    console.log('\n`sluice dead-letters set-aside` puts away those that can never be decoded.');
  }
}

function reportErrors({ sources }: Census): void {
  for (const { error } of sources) {
    if (error === undefined) continue;
    console.error(`Error: ${error}`);
    process.exitCode = 1;
  }
}

export async function runList(flags: Flags): Promise<void> {
  const sources = new Sources(settingsFor(SOURCE_SETTINGS), flags);
  const census = await takeCensus(sources).finally(() => sources.close(warn));
  reportErrors(census);
  if (flags.json) printJson(census);
  else printCensus('Dead letters in', census);
}

export async function runSetAside({ dryRun = false, ...flags }: Flags): Promise<void> {
  const settings = settingsFor(SOURCE_SETTINGS);
  const sources = new Sources(settings, flags);
  const aside = setAsideFiles(settings.DEAD_LETTER_DIR);
  const moveTo = dryRun ? undefined : aside;
  const census = await takeCensus(sources, moveTo).finally(() => sources.close(warn));
  reportErrors(census);
  if (flags.json) {
    printJson({ dryRun, directory: aside.directory, ...census });
    return;
  }
  printCensus(dryRun ? 'To set aside from' : 'Set aside from', census);
  if (dryRun) console.log('\nDry run: nothing was moved.');
  else if (census.total > 0) console.log(`\nThey are kept in ${aside.directory}.`);
}

export async function runRetry(flags: Flags): Promise<void> {
  const settings = await storeSettingsFor([
    ...SOURCE_SETTINGS,
    ...MESSAGE_SETTINGS,
    'PUBSUB_SPILLWAY_TOPIC',
  ]);
  const setAside = setAsideFiles(settings.DEAD_LETTER_DIR);
  const sources = new Sources(settings, flags);
  const withheld: object[] = [];
  const collect = (value: WithheldValue, messageId: string): void =>
    void withheld.push({ messageId, ...value });
  try {
    const topic = flags.topic ?? settings.PUBSUB_SPILLWAY_TOPIC;
    const options = {
      publisher: flags.dryRun
        ? undefined
        : await publisherFor(sources.client, topic, settings.PUBSUB_DEAD_LETTER_TOPIC),
      ...(await openDecoder(settings)),
      overwrite: flags.overwrite ?? false,
      jobAttribute: settings.JOB_ATTRIBUTE,
      setAside,
      onWithheld: flags.json ? collect : printWithheld,
    };
    const report = await withShards(settings, async (shards) => {
      for (const { control } of shards) (await describeStored(control)).problems.forEach(warn);
      return new Retrier({ ...options, shards }).run(sources);
    });
    if (report.letters.remaining > 0) process.exitCode = 1;
    if (flags.json) printJson({ ...report, withheld });
    else printRetry(report, setAside.directory);
  } finally {
    await sources.close(warn);
  }
}
