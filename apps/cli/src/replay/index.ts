import { InvalidArgumentError, Option } from 'commander';
import { TIMESTAMP_MARKS } from '#readings';
// Every command loads this file, so it does not load the whole library, with its parsers.
import {
  INPUT_FORMATS,
  type Pair,
  REPEATED_HOUR_CHOICES,
} from '../../../../libs/import/src/files/options';
import { examples, type Register, repeatable } from '../command';
import { topicName } from '../resource-name';
import type { Flags } from './replay';

function positive(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be a number above 0, such as 60 or 0.5.');
}

function lineNumber(text: string): number {
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a line number, or 0 for no header.');
}

function pairs(text: string, earlier: Pair[] = []): Pair[] {
  const match = /^([^=]+)=(.*)$/s.exec(text);
  const name = match?.[1].trim();
  if (!match || !name) throw new InvalidArgumentError('It must be a name, = and a value.');
  if (earlier.some(([taken]) => taken === name)) {
    throw new InvalidArgumentError(`${name} is given twice.`);
  }
  return [...earlier, [name, match[2]]];
}

function encoding(label: string): string {
  try {
    return new TextDecoder(label).encoding;
  } catch {
    throw new InvalidArgumentError(
      'It must be an encoding such as windows-1252, utf-16le, euc-kr, shift_jis or gbk.',
    );
  }
}

export const replayCommand: Register = (program) => {
  program
    .command('replay')
    .description('Publish recorded messages, or an export in CSV or line protocol, to a topic')
    .argument(
      '<file...>',
      'NDJSON, JSON, pulled Pub/Sub messages, CSV or line protocol; - is standard input',
    )
    .option(
      '--topic <name>',
      'the topic, by short or full name; required unless --dry-run',
      topicName,
    )
    .option('--rate <n>', 'publish at most this many messages a second', positive)
    .option('--speed <x>', 'keep the recorded timing, this many times as fast', positive)
    .option('--shift-to-now', 'move all times by whole minutes, so that they end at the present')
    .option('--job <id>', 'publish as a new job, which sluice jobs can follow and cancel')
    .option('--device <id>', 'the device of every row, or of messages that name none')
    .option('--attribute <key=value>', 'set an attribute on every message; repeatable', pairs)
    .addOption(
      new Option('--input-format <format>', 'by default, told from the file').choices(
        INPUT_FORMATS,
      ),
    )
    // `sluice test` passes this, so that each of a case's files is newer than the one before.
    .addOption(new Option('--default-publish-time <time>').hideHelp())
    .option('--encoding <name>', "the files' encoding, if it is not UTF-8", encoding)
    .option('--dry-run', 'print the messages and publish nothing; needs no server')
    .option('--yes', 'publish outside the emulator without asking')
    .option('--json', 'print the summary as JSON')
    .optionsGroup(
      "Options for rows (COL is a header's text, a column number from 1, or a key in InfluxDB's exports):",
    )
    .addOption(new Option('--device-column <col>', 'the column of device ids').conflicts('device'))
    .option('--time <col[+col]>', 'the column of times, or those of dates and of times of day')
    .option('--time-format <format>', "in dayjs tokens, such as 'D/M/YYYY HH:mm:ss'")
    .option('--field <name=col>', 'a field and its column; repeatable', pairs)
    .option('--tag <name=col>', 'a tag and its column; repeatable', pairs)
    .addOption(new Option('--decimal <mark>', 'the decimal mark').choices(['.', ',']))
    .addOption(
      new Option('--repeated-hour <which>', 'how to read the hour that clocks repeat').choices(
        REPEATED_HOUR_CHOICES,
      ),
    )
    .addOption(
      new Option(
        '--timestamp-marks <edge>',
        'which edge of its interval a time is; by default, TIMESTAMP_MARKS',
      ).choices(TIMESTAMP_MARKS),
    )
    .option('--gap <text>', 'a value that means no reading; repeatable', repeatable)
    .option('--measurement <name>', "the one to take from an export of InfluxDB's")
    .addOption(
      new Option(
        '--mapping <file>',
        'JavaScript or JSONata that turns a CSV row into readings',
      ).conflicts(['deviceColumn', 'time', 'field', 'tag', 'measurement']),
    )
    .option(
      '--header-line <n>',
      "the header's line, or 0 for none; by default, detected",
      lineNumber,
    )
    .option('--skip-bad-rows', 'publish the good rows, and list the others')
    .addHelpText(
      'after',
      examples(
        'sluice replay messages.ndjson --topic usage --speed 60 --shift-to-now',
        "sluice replay export.csv --topic usage --device house --time Date+Time --time-format 'D/M/YYYY HH:mm' --field usage=kWh",
      ),
    )
    .action(async (files: string[], flags: Flags) =>
      (await import('./replay.js')).replay(files, flags),
    );
};
