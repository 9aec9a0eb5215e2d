import { type Finding, type FindingKind, isAboutWindow, type WindowFinding } from '#maintenance';
import { describeEvent, figure, isEqual, type Row } from '#usage';
import { formatMinute, fromRowValue, type Layout, printable, tagsOf, type Value } from '#readings';

/** What the summary calls each kind, and what to do about it. */
export const KINDS: Readonly<Record<FindingKind, { title: string; advice?: string }>> = {
  'missing-minute': { title: 'Minutes that only the journal holds' },
  'wrong-minute': { title: "Minutes that are not the journal's newest version" },
  missing: { title: 'Missing rollups' },
  'wrong-values': { title: 'Rollups with wrong values' },
  'missing-counts': { title: 'Rollups with right values but no counts' },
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
      "The device's total counts those minutes twice. If a tag changes over time, leave it out of TAG_KEYS and delete one copy. If it tells channels apart, such as phases, list it in TAG_KEYS, and this is only a note, unless one series looks like a copy of the other.",
  },
  'unbooked-rise': {
    title: 'Register rises that no rollup holds',
    advice:
      'Each spans more than REGISTER_MAX_GAP. To book them, lengthen it for the workers and for this command, and repair.',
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
    title: 'Booked steps of over 100 times the usual pace',
    advice: 'If one is false, correct the reading, or give the register a max.',
  },
  'counter-rule': {
    title: 'Series that counter totals otherwise than register',
    advice: 'To change the function to register, see `sluice migrate --dry-run`.',
  },
  'only-zeros': { title: 'Registers that stopped giving readings while their meters went on' },
  'carried-in': {
    title: 'Steps that bring use from before the range into it',
    advice: 'Re-collect the outage, or split each amount between the two periods.',
  },
  'unheld-step': {
    title: "Steps that no series holds, because a device's tags changed",
    advice: 'Add each amount to one of the two totals.',
  },
  'double-rise': {
    title: 'Rises that two series of a device both hold',
    advice: 'Leave a tag that changes back and forth out of TAG_KEYS.',
  },
  unchecked: { title: 'Falls and surges whose minutes have expired' },
  'unset-clock': {
    title: 'Series with readings at a likely unset clock',
    advice:
      'No total of their true time has them. Send them again with that time, and remove these with `sluice delete`.',
  },
};

const HELD = {
  closed: 'it is before CLOSED_BEFORE',
  expired: 'it, or a rollup above it, holds minutes that have expired',
  'off-edge': 'its series has off-edge rollups; check TIME_ZONE',
  'other-function': 'USAGE_FIELDS may give the wrong function',
} as const;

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

function notRepairedBecause({ repaired, held, failure }: WindowFinding): string | undefined {
  return repaired ? undefined : held ? HELD[held] : failure;
}

function explanation(layout: Layout, finding: Finding): string {
  const time = (minute: number): string => formatMinute(minute, layout.zone);
  if (finding.kind === 'two-series' && !finding.estimate) {
    const { minutes, lastMinute, other, tagKeys } = finding;
    const which =
      minutes === 1 ? 'this minute is' : `${minutes} minutes to ${time(lastMinute)} are`;
    const copy = finding.declared && finding.doubled ? ' (likely counted twice)' : '';
    return `${which} also in ${other.key}, which differs in ${tagKeys.join(', ')}${copy}`;
  }
  if (finding.kind === 'unbooked-rise' && !Number.isNaN(finding.amount)) {
    return `${layout.fields[finding.field].name} rose by ${figure(finding.amount)} since ${time(finding.previousMinute)}`;
  }
  if (!isAboutWindow(finding)) return describeEvent(layout, finding);
  const because = notRepairedBecause(finding);
  const outcome = finding.repaired ? ' (repaired)' : because ? ` (left: ${because})` : '';
  return comparison(layout, finding) + outcome;
}

const measurementOf = ({ resolutions }: Layout, finding: Finding): string =>
  resolutions['tier' in finding ? finding.tier : 0].measurement;

export function asLine(layout: Layout, finding: Finding): string {
  const place = `${measurementOf(layout, finding)},${finding.series.key}`;
  const time = formatMinute(finding.minute, layout.zone);
  const line = `${finding.kind.padEnd(14)}  ${time}  ${place}  ${explanation(layout, finding)}`;
  return printable(line, Infinity);
}

export function asJson(layout: Layout, finding: Finding, shard: string): object {
  const time = (minute: number): string => formatMinute(minute, layout.zone);
  const tags = (key: string): object =>
    Object.fromEntries(Object.entries(tagsOf(key)).filter(([name]) => name !== layout.deviceTag));
  const common = {
    kind: finding.kind,
    shard,
    measurement: measurementOf(layout, finding),
    device: finding.series.deviceId,
    tags: tags(finding.series.key),
    time: time(finding.minute),
  };
  if (finding.kind === 'two-series') {
    const { other, lastMinute, minutes, tagKeys, declared, doubled } = finding;
    const lastTime = time(lastMinute);
    return { ...common, otherTags: tags(other.key), lastTime, minutes, tagKeys, declared, doubled };
  }
  if (finding.kind === 'unset-clock') return { ...common, readings: finding.readings };
  if (!isAboutWindow(finding)) {
    const { kind, field, amount, previousMinute, readings, other } = finding;
    return {
      ...common,
      field: layout.fields[field].name,
      amount,
      rise: kind === 'unbooked-rise' ? amount : undefined,
      previousTime: time(previousMinute),
      readings,
      otherTags: other && tags(other.key),
    };
  }
  return {
    ...common,
    stored: valuesOf(layout, finding.tier, finding.stored),
    expected: valuesOf(layout, finding.tier, finding.expected),
    repaired: finding.repaired ?? false,
    leftBecause: notRepairedBecause(finding),
  };
}
