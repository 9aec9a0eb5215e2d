// How workers and commands hold their settings against the layouts in a node's control record.
import { layoutOf } from '#config';
import { hasComputedTiers } from '#readings';
import { unlessMisconfigured } from '#storage';
import {
  describeChange,
  isMigrating,
  type LayoutChange,
  layoutChanges,
  measurementsOf,
  revised,
} from '../record/changes';
import type { ControlRecord } from '../record/control-record';
import {
  type ControlState,
  layoutOfGroup,
  type RecordedLayout,
  type RecordedSettings,
  withLayouts,
} from '../record/state';
import { examineStored, firstLayout } from './adoption';

const REMEDY = 'Put the earlier settings back, or stop every worker and run `sluice migrate`';
const BUILD_HISTORY = 'Build their history with `sluice migrate` or `sluice verify --repair`';

/** What a node's record says to a process with some settings. */
export interface StoredMeaning extends Pick<RecordedLayout, 'meaningFrom' | 'bookingFrom'> {
  /** Why a worker must not run with these settings. */
  readonly problems: readonly string[];
  /** The record has a layout for these settings to go by. */
  readonly recorded: boolean;
  /** A migration or a new tier has left some rollups unbuilt. */
  readonly partial: boolean;
  /** The layout of every group whose points a rebuild with these settings would reach. */
  readonly layouts: readonly RecordedLayout[];
  /** What a worker would record for its group, and what it would then tell the operator. */
  readonly next?: RecordedLayout;
  readonly notices: readonly string[];
}

const UNRECORDED: StoredMeaning = {
  problems: [],
  recorded: false,
  partial: false,
  meaningFrom: -Infinity,
  bookingFrom: -Infinity,
  layouts: [],
  notices: [],
};

/** Why a worker cannot go by a layout, when it may only make changes that need what is `allowed`. */
export function layoutProblems(
  url: string,
  recorded: RecordedLayout,
  wanted: RecordedSettings,
  allowed: readonly LayoutChange['needs'][],
): string[] {
  if (isMigrating(recorded)) {
    return [
      `InfluxDB at ${url} is in the middle of a migration. Let \`sluice migrate\` finish, or run it again`,
    ];
  }
  return layoutChanges(recorded, wanted)
    .filter(({ needs }) => !allowed.includes(needs))
    .map(({ setting, from, to }) => {
      const field = to.split(':')[0];
      return setting === 'USAGE_FIELDS' && recorded.oldRegisters.includes(field)
        ? `InfluxDB at ${url} holds rollups of the register ${field} that an earlier release booked, by other rules. Stop every worker and run \`sluice migrate\` once`
        : `InfluxDB at ${url} holds data stored with ${setting} ${from}, but the settings give ${to}. ${REMEDY}`;
    });
}

/** The layout of the settings' own group, and those that share a measurement with it. */
function reachedBy({ layouts }: ControlState, wanted: RecordedSettings): RecordedLayout[] {
  const isWanted = (name: string): boolean => measurementsOf(wanted).includes(name);
  return layouts.filter((one) => one.group === wanted.group || measurementsOf(one).some(isWanted));
}

async function meaningOf(control: ControlRecord, state: ControlState): Promise<StoredMeaning> {
  const wanted = await control.wanted();
  const layouts = reachedBy(state, wanted);
  const own = layoutOfGroup(state, control.group);
  // Minutes alone mean the same under any settings, so they need no layout.
  if (!own && !hasComputedTiers(layoutOf(control.settings))) return { ...UNRECORDED, layouts };
  const problemsWith = (layout: RecordedLayout): string[] =>
    layoutProblems(control.records.url, layout, wanted, ['nothing', 'restart']);

  // A new group writes among the others' points, so it follows one that it agrees with. Groups may
  // differ, so one that it cannot follow binds it only during a migration, or until one is run
  // for its old registers.
  const followed =
    own ??
    layouts.find((layout) => isMigrating(layout) || layout.oldRegisters.length > 0) ??
    layouts.find((layout) => problemsWith(layout).length === 0);
  if (!followed) return adopt(control, layouts);

  const { meaningFrom, bookingFrom } = followed;
  const problems = problemsWith(followed);
  const partial = followed.state === 'partial';
  const meaning = { problems, recorded: true, partial, meaningFrom, bookingFrom, layouts };
  const notices = layoutChanges(followed, wanted).map(describeChange);
  if (problems.length > 0 || (own && notices.length === 0)) return { ...meaning, notices: [] };
  const grows = wanted.tiers.length > followed.tiers.length;
  if (grows) notices.push(`The new rollups begin with the next reading. ${BUILD_HISTORY}`);
  const next = revised([followed], wanted, grows ? 'partial' : followed.state);
  return { ...meaning, next, notices };
}

/** With no layout to follow, the settings are believed unless the stored points contradict them. */
async function adopt(control: ControlRecord, layouts: RecordedLayout[]): Promise<StoredMeaning> {
  const { url } = control.records;
  const wanted = await control.wanted();
  const { contradictions, unbuilt } = await examineStored(control);
  // Where there are other groups, the points may be theirs, stored with their own settings.
  if (layouts.length === 0) {
    const problems = [
      ...contradictions.map((why) => `In InfluxDB at ${url}, ${why}. ${REMEDY}`),
      ...layoutProblems(url, await firstLayout(control), wanted, []),
    ];
    if (problems.length > 0) return { ...UNRECORDED, problems };
  }
  const notices = layouts.map(
    (other) =>
      `WRITER_GROUP ${other.group} writes the same measurements with other settings (${layoutChanges(other, wanted).map(describeChange).join('; ')}). That is right only if the two groups have never had a device in common`,
  );
  if (unbuilt.length > 0)
    notices.push(`The stored readings have no rollups in ${unbuilt.join(', ')}. ${BUILD_HISTORY}`);
  const next = revised([], wanted, unbuilt.length > 0 ? 'partial' : 'complete');
  return { ...UNRECORDED, layouts, next, notices };
}

/** It writes nothing. An account that may not read the record is told that there is none. */
export async function describeStored(control: ControlRecord): Promise<StoredMeaning> {
  const meaning = control.read().then((state) => meaningOf(control, state));
  return (await unlessMisconfigured(meaning)) ?? UNRECORDED;
}

/**
 * A worker calls this before its first write. Unless there are problems, it records the settings,
 * and takes over the records of an earlier release.
 */
export async function claimLayout(
  control: ControlRecord,
): Promise<Pick<StoredMeaning, 'problems' | 'notices'> & { state: ControlState }> {
  let meaning = UNRECORDED;
  const state = await control.update(async (current) => {
    meaning = await meaningOf(control, current);
    if (meaning.next) return withLayouts(current, [meaning.next]);
    return current.inherited && meaning.problems.length === 0 ? {} : undefined;
  });
  return { ...meaning, state };
}

/** Revises the layout of every group that a migration reaches, or makes the first one. */
export async function reviseLayouts(
  control: ControlRecord,
  revise: (layout: RecordedLayout) => RecordedLayout,
): Promise<void> {
  await control.update(async (state) => {
    const reached = reachedBy(state, await control.wanted());
    if (reached.length === 0) reached.push(await firstLayout(control));
    return withLayouts(state, reached.map(revise));
  });
}
