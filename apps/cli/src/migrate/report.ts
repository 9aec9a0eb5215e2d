import type {
  LeftReason,
  LeftWindows,
  MigrationPlan,
  MovedField,
  RebuildSummary,
} from '#maintenance';
import { counted, grouped } from '#common';
import { describeChange } from '#control';
import { formatMinute, printable, type Zone } from '#readings';

const BECAUSE: Record<NonNullable<MigrationPlan['because']>, string> = {
  'no-record': 'No settings are recorded yet, so every rollup is checked against these.',
  unfinished: 'An earlier migration is unfinished.',
  'earlier-meaning': 'Windows that an earlier migration had to leave can be rebuilt now.',
  partial: 'Some rollups have not been built for all that is stored.',
};

const LEFT: Record<LeftReason, string> = {
  closed: 'closed by CLOSED_BEFORE',
  'no-minutes': 'minutes have expired or been deleted',
  crowded: 'another program stored several points in a minute',
};

/** Ten digits leave out the noise of adding floats, and of a register's large readings. */
const amount = (value: number): number =>
  Number.isInteger(value) ? value : Number(value.toPrecision(10));

function placeOf({ series, from, to }: LeftWindows | MovedField, zone: Zone | undefined): string {
  return `${printable(series.key, 500)} from ${formatMinute(from, zone)} to ${formatMinute(to, zone)}`;
}

function movedLine(moved: MovedField, zone: Zone | undefined): string {
  const { field, isTotal, before, after } = moved;
  const what = isTotal ? `the total of ${field}` : `the first changed rollup of ${field}`;
  return `  ${placeOf(moved, zone)}: ${what} goes from ${amount(before)} to ${amount(after)}`;
}

const leftLine = (left: LeftWindows, zone: Zone | undefined): string =>
  `  ${placeOf(left, zone)}: ${counted(left.windows, 'window')} (${LEFT[left.reason]})`;

export const describeWrites = ({ added, rewritten, deleted, devices }: RebuildSummary): string =>
  `${counted(added, 'point')} added, ${grouped(rewritten)} rewritten and ${grouped(deleted)} deleted, in ${counted(devices, 'device')}`;

export function describePlan(
  plan: MigrationPlan,
  preview: RebuildSummary,
  zone: Zone | undefined,
): string[] {
  const { moved, left, uncompared, seam } = preview;
  const lines = plan.changes.map((change) => `${describeChange(change)}.`);
  if (plan.because) lines.push(BECAUSE[plan.because]);
  if (plan.dropsJournal)
    lines.push('The journal will be dropped, with every earlier version in it. The minutes stay.');
  if (plan.rebooks) {
    lines.push(
      "Each step of a register moves to the minute before its reading, so a period's total can change by one step at each end.",
    );
  }
  if (plan.movesFrom) {
    lines.push(
      `First, ${counted(preview.copied, 'point')} will be copied to the new InfluxDB buckets. The old ones stay, and are no longer read.`,
    );
  }
  if (plan.abandoned.length > 0) {
    lines.push(
      `What is in ${plan.abandoned.join(', ')} stays there. It is not copied, and no longer read or kept up.`,
    );
  }
  if (!plan.rebuilds) return [...lines, 'No rollup needs rebuilding.'];
  lines.push(`To do: ${describeWrites(preview)}.`);
  if (preview.deleted > 0)
    lines.push('Windows get new edges, so their totals cover other hours than before.');
  if (plan.changesMeaning && uncompared > 0) {
    lines.push(
      `Totals may move in ${counted(uncompared, 'window')} that cannot be compared, since the new tiers hold no old value there. If the tiers change too, a dry run with the old ROLLUP_INTERVALS lists the totals.`,
    );
  } else if (moved.length === 0) lines.push("No series' total moves.");
  if (moved.length > 0) lines.push('These totals move:');
  return [
    ...lines,
    ...moved.map((one) => movedLine(one, zone)),
    ...(left.length > 0
      ? ['These windows cannot be rebuilt, and keep their old meaning and edges:']
      : []),
    ...left.map((one) => leftLine(one, zone)),
    ...(seam > -Infinity
      ? [
          `So the new meaning begins at ${formatMinute(seam, zone)} for every series, and no earlier window is changed.`,
        ]
      : []),
  ];
}
