import { counted, InputError } from '#common';
import { formatDuration } from '#config';
import { printable, quote, type Value } from '#readings';
import type { Meter, UsageRow } from '#usage';
import { printJson, warn } from '../output';
import { withUsage } from './run';

/** A list shows this many of its latest entries. `--json` has them all. */
const LISTED = 10;

const pairs = (record: Readonly<Record<string, Value | null>> = {}): string =>
  Object.entries(record)
    .flatMap(([name, value]) => (value === null ? [] : `${name}=${String(value)}`))
    .join(' ');

const labelled = (tags: Readonly<Record<string, string>> | undefined, text: string): string =>
  pairs(tags) === '' ? text : `${pairs(tags)}: ${text}`;

function section(title: string, lines: readonly string[], most = Infinity): string[] {
  if (lines.length === 0) return [`${title}: none`];
  const more = lines.length > most ? [`and ${lines.length - most} more (--json)`] : [];
  return [`${title}:`, ...[...lines.slice(0, most), ...more].map((line) => `  ${line}`)];
}

const totalLines = ({ tags, values, samples, warnings }: UsageRow): string[] => [
  labelled(tags, `${pairs(values) || 'nothing'} (${counted(samples, 'sample')})`),
  ...warnings.map(({ text }) => `  warning: ${text}`),
];

export function describeMeter(meter: Meter): string {
  const series = meter.series.map(({ tags, lastReading, intervalMinutes, reporting }) => {
    const facts = [
      `last read at ${lastReading.time}`,
      pairs(lastReading.values),
      intervalMinutes !== null && `usually every ${formatDuration(intervalMinutes)}`,
      !reporting && 'silent',
    ];
    return labelled(tags, facts.filter(Boolean).join(', '));
  });
  const gaps = meter.gaps.map(({ tags, from, to, missingSamples }) =>
    labelled(tags, `${from} to ${to}, ${counted(missingSamples, 'reading')}`),
  );
  const events = meter.events.map(({ tags, kind, text }) => labelled(tags, `${kind}: ${text}`));
  const letters = meter.deadLetters.map(
    ({ published, reasons, detail }) => `${published} ${reasons.join(', ')}: ${detail}`,
  );
  return [
    `${meter.device} is ${meter.reporting ? '' : 'not '}reporting. Days are in ${meter.timeZone}.`,
    ...section('Series', series),
    ...section('Today', meter.today.flatMap(totalLines)),
    ...section('Yesterday', meter.yesterday.flatMap(totalLines)),
    ...section('Gaps in the last week', gaps.reverse(), LISTED),
    ...section('Events in the last week', events.reverse(), LISTED),
    ...section('Dead letters', letters, LISTED),
  ]
    .map((line) => printable(line, 1000))
    .join('\n');
}

export function runMeter(id: string, { json }: { json?: boolean }): Promise<void> {
  return withUsage(async (usage) => {
    const meter = await usage.meter(id);
    if (!meter) {
      const similar = await usage.meters({ q: id, limit: 5 });
      const hint =
        similar.length > 0 ? `; these ids contain it: ${similar.map(quote).join(', ')}` : '';
      throw new InputError(`No device ${quote(id)} is stored${hint}`);
    }
    if (json) {
      printJson(meter);
      return;
    }
    for (const { text } of meter.warnings) warn(text);
    console.log(describeMeter(meter));
  });
}
