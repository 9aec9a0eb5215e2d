import {
  formatMinute,
  fromRowValue,
  type Layout,
  type MeterEvent,
  printable,
  resolutionOf,
  type Value,
} from '#readings';
import { type Finding, type HeldBecause, isEqual, type Row, type WindowFinding } from '#rollup';
import { type Doubt, figure, seriesNameOf } from '#usage';

/** What a report lists: a difference in what is stored, or a doubt about the readings. */
export type Listed = Finding | Doubt;

/** What the summary calls each kind, and what to do about it. */
export const KINDS: Readonly<Partial<Record<string, { title: string; advice?: string }>>> = {
  'missing-minute': { title: 'Minutes that only the journal holds' },
  'wrong-minute': { title: "Minutes that are not the journal's newest version" },
  missing: { title: 'Missing rollups' },
  'wrong-values': { title: 'Rollups with wrong values' },
  'missing-counts': { title: 'Rollups with right values but no counts' },
  'missing-event': { title: 'Events that are not stored' },
  'wrong-event': { title: 'Stored events that the readings do not give' },
  'no-minutes': {
    title: 'Rollups with no minutes under them',
    advice: 'They are left alone. Send the minutes again, or delete the rollups.',
  },
  'off-edge': {
    title: "Rollups that are not stamped with a window's start",
    advice: 'They are left alone, and nothing is repaired beside them.',
  },
  'crowded-minute': {
    title: 'Windows with several points in one minute',
    advice:
      'They are left alone, since a minute holds one reading. Delete the points that another program wrote between the minutes.',
  },
  'two-series': {
    title: 'Pairs of series that hold the same minutes of a device',
    advice:
      "The device's total counts those minutes twice. If a tag changes over time, leave it out of TAG_KEYS and delete one copy. If it tells channels apart, such as phases, list it in TAG_KEYS, and it is listed only if one series looks like a copy of the other.",
  },
  'unbooked-rise': {
    title: 'Register rises that no rollup holds',
    advice:
      'Each spans more than REGISTER_MAX_GAP, or follows a reading that has expired. To book the former, lengthen it for the workers and for this command, and repair.',
  },
  'passed-over': {
    title: 'Glitches that a register passed over',
    advice: 'The total is right if they were glitches.',
  },
  fall: {
    title: 'Falls of a register that stayed',
    advice:
      "The use between the two readings is in no total. After a swap, add it from the old meter's final reading.",
  },
  'above-max': { title: 'Steps above max, which are not booked' },
  wrap: { title: 'Wraps of a dial' },
  reset: { title: 'Falls that were booked as a reset to zero' },
  surge: {
    title: 'Jumps far beyond the usual pace, which are not booked',
    advice: 'If one is true, give the register a max that allows it, and migrate.',
  },
  replaced: { title: 'Minutes that a late reading replaced' },
  interleaved: { title: 'Minutes in which two sendings are both counted' },
  closed: { title: 'Closed windows that later readings would change' },
  'carried-in': {
    title: 'Steps over a gap that an end of the range cuts',
    advice: 'Re-collect the outage, or split each amount between the two periods.',
  },
  'only-zeros': { title: 'Registers that stopped giving readings while their meters went on' },
  outlier: { title: 'Readings far beyond all the others' },
  'register-in-sum': { title: 'Sums whose readings look like a running total' },
  'resent-total': { title: 'Readings that seem to be the total of others' },
  'unheld-step': {
    title: "Steps that no series holds, because a device's tags changed",
    advice: 'Add each amount to one of the two totals.',
  },
  'double-rise': {
    title: 'Rises that two series of a device both hold',
    advice: 'Leave a tag that changes back and forth out of TAG_KEYS.',
  },
  unchecked: { title: 'Odd readings in windows that a migration left as they were' },
  'unset-clock': {
    title: 'Series with readings at a likely unset clock',
    advice:
      'No total of their true time has them. Send them again with that time, and remove these with `sluice delete`.',
  },
};

const HELD: Record<HeldBecause, string> = {
  closed: 'it is before CLOSED_BEFORE',
  expired: 'it, or a rollup above it, holds minutes that have expired',
  fewer: 'it was made from more minutes than InfluxDB gives now',
  'off-edge': 'its series has off-edge rollups; check TIME_ZONE',
  'other-function': 'USAGE_FIELDS may give the wrong function',
};

/** The values that a finding's stored or expected rollup has, by column name. */
function valuesOf({ resolutions }: Layout, tier: number, row?: Row): Record<string, Value> | null {
  const pairs = resolutions[tier].columns.flatMap((column, at) => {
    const value = fromRowValue(column, row?.[at] ?? NaN);
    return value === null ? [] : [[column.name, value] as const];
  });
  return row ? Object.fromEntries(pairs) : null;
}

function shown(value: Value | null): string {
  if (value === null) return 'none';
  return typeof value === 'number' ? figure(value) : JSON.stringify(value);
}

function comparison(layout: Layout, { stored, expected, kind, tier }: WindowFinding): string {
  if (kind === 'crowded-minute') return 'several points in one minute';
  if (!stored || !expected || kind === 'off-edge') {
    const side = stored ? 'stored' : 'expected';
    const values = Object.entries(valuesOf(layout, tier, stored ?? expected) ?? {});
    return `${side} ${values.map(([name, value]) => `${name} ${shown(value)}`).join(', ')}`;
  }
  return layout.resolutions[tier].columns
    .flatMap((column, at) => {
      if (isEqual(stored[at], expected[at], column.int)) return [];
      const [ours, right] = [stored, expected].map((row) => shown(fromRowValue(column, row[at])));
      return `${column.name} ${ours}, expected ${right}`;
    })
    .join('; ');
}

const notRepairedBecause = ({ kind, repaired, held, failure }: Finding): string | undefined =>
  repaired || kind === 'off-edge' ? undefined : held ? HELD[held] : failure;

const eventOf = (event: MeterEvent | undefined): { kind: string; amount: number } | null =>
  event ? { kind: event.kind, amount: event.amount } : null;

function explanation(layout: Layout, finding: Listed): string {
  if (!('tier' in finding)) return finding.text;
  const because = notRepairedBecause(finding);
  const outcome = finding.repaired ? ' (repaired)' : because ? ` (left: ${because})` : '';
  if (finding.tier !== 'events') return comparison(layout, finding) + outcome;
  const [stored, expected] = [finding.stored, finding.expected].map((event) =>
    event ? `${event.kind} ${figure(event.amount)}` : 'none',
  );
  return `${layout.fields[finding.field].name} ${stored}, expected ${expected}${outcome}`;
}

const measurementOf = (layout: Layout, finding: Listed): string =>
  resolutionOf(layout, 'tier' in finding ? finding.tier : 0).measurement;

const timeOf = (layout: Layout, finding: Listed): string =>
  formatMinute('tier' in finding ? finding.minute : (finding.minute ?? finding.from), layout.zone);

export function asLine(layout: Layout, finding: Listed): string {
  const place = `${measurementOf(layout, finding)},${finding.series.key}`;
  const parts = [
    finding.kind.padEnd(14),
    timeOf(layout, finding),
    place,
    explanation(layout, finding),
  ];
  return printable(parts.join('  '), Infinity);
}

export function asJson(layout: Layout, finding: Listed, shard: string): object {
  const common = {
    kind: finding.kind,
    shard,
    measurement: measurementOf(layout, finding),
    ...seriesNameOf(layout, finding.series),
    time: timeOf(layout, finding),
  };
  if (!('tier' in finding)) {
    const { amount, text } = finding;
    const [previousTime, to] = [finding.from, finding.to].map((at) =>
      formatMinute(at, layout.zone),
    );
    const field = finding.field === undefined ? undefined : layout.fields[finding.field].name;
    return { ...common, field, amount, previousTime, to, text };
  }
  const outcome = { repaired: finding.repaired ?? false, leftBecause: notRepairedBecause(finding) };
  if (finding.tier === 'events') {
    const [stored, expected] = [finding.stored, finding.expected].map(eventOf);
    return { ...common, field: layout.fields[finding.field].name, stored, expected, ...outcome };
  }
  const { tier } = finding;
  const [stored, expected] = [finding.stored, finding.expected].map((row) =>
    valuesOf(layout, tier, row),
  );
  return { ...common, stored, expected, ...outcome };
}
