// How workers and commands hold their settings against the layouts in a node's control record.
import { layoutOf } from '#config';
import { hasComputedTiers } from '#readings';
import { isMisconfigured } from '#storage';
import type { ControlRecord } from '../record/control-record';
import type { ControlState, GroupLayout } from '../record/state';
import { examineStored, firstLayout } from './adoption';
import {
  describeChange,
  type FormerMeaning,
  isMigrating,
  type LayoutChange,
  layoutChanges,
  meaningFromOf,
  type RecordedLayout,
  type RecordedSettings,
  revised,
  sharesMeasurements,
} from '../record/changes';

const REMEDY = 'Put the earlier settings back, or stop every worker and run `sluice migrate`';
const BUILD_HISTORY = 'Build their history with `sluice migrate` or `sluice verify --repair`';

export interface Agreement {
  /** Why a worker must not run with these settings. */
  readonly problems: string[];
  /** What was recorded, where an operator should know of it. */
  readonly notices: string[];
}

interface Proposal extends Agreement {
  /** The recorded layout that the group goes by. */
  readonly followed?: RecordedLayout;
  /** What a worker would record for its group. */
  readonly next?: RecordedLayout;
}

/** What a command needs to know of the settings that a node's data was stored with. */
export interface StoredMeaning {
  /** Why a worker would refuse these settings. */
  readonly problems: string[];
  /** A migration or a new tier has left some rollups unbuilt. */
  readonly partial: boolean;
  /** The record has a layout for these settings to go by. */
  readonly recorded: boolean;
  /** The epoch minute from which windows have the recorded meaning, or -Infinity. */
  readonly meaningFrom: number;
  readonly bookingFrom: number;
  readonly formerMeanings: readonly FormerMeaning[];
  /** The layout of every group whose points a rebuild with these settings would reach. */
  readonly layouts: readonly GroupLayout[];
}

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

export const layoutOfGroup = (
  { layouts }: ControlState,
  name: string,
): RecordedLayout | undefined => layouts.find(({ group }) => group === name)?.layout;

const reachedBy = (state: ControlState, own: string, wanted: RecordedSettings): GroupLayout[] =>
  state.layouts.filter(({ group, layout }) => group === own || sharesMeasurements(layout, wanted));

/** What a worker that starts now would find. */
async function propose(control: ControlRecord, state: ControlState): Promise<Proposal> {
  const { url } = control.records;
  const wanted = await control.wanted();
  const own = layoutOfGroup(state, control.group);
  // Minutes alone mean the same under any settings, so they need no layout.
  if (!own && !hasComputedTiers(layoutOf(control.settings))) return { problems: [], notices: [] };
  const problemsWith = (layout: RecordedLayout): string[] =>
    layoutProblems(url, layout, wanted, ['nothing', 'restart']);

  // A new group writes among the others' points, so it follows one that it agrees with. Groups may
  // differ, so one that it cannot follow binds it only during a migration, or until one is run
  // for its old registers.
  const others = reachedBy(state, control.group, wanted);
  const layouts = others.map(({ layout }) => layout);
  const followed =
    own ??
    layouts.find((layout) => isMigrating(layout) || layout.oldRegisters.length > 0) ??
    layouts.find((layout) => problemsWith(layout).length === 0);
  if (!followed) return adopt(control, others);

  const problems = problemsWith(followed);
  const notices = layoutChanges(followed, wanted).map(describeChange);
  if (problems.length > 0 || (own && notices.length === 0))
    return { problems, notices: [], followed };
  const grows = wanted.tiers.length > followed.tiers.length;
  if (grows) notices.push(`The new rollups begin with the next reading. ${BUILD_HISTORY}`);
  const next = revised([followed], wanted, grows ? 'partial' : followed.state);
  return { problems, notices, followed, next };
}

/** With no layout to follow, the settings are believed unless the stored points contradict them. */
async function adopt(control: ControlRecord, others: readonly GroupLayout[]): Promise<Proposal> {
  const { url } = control.records;
  const wanted = await control.wanted();
  const { contradictions, unbuilt } = await examineStored(control);
  // Where there are other groups, the points may be theirs, stored with their own settings.
  if (others.length === 0) {
    const problems = [
      ...contradictions.map((why) => `In InfluxDB at ${url}, ${why}. ${REMEDY}`),
      ...layoutProblems(url, await firstLayout(control), wanted, []),
    ];
    if (problems.length > 0) return { problems, notices: [] };
  }
  const notices = others.map(
    ({ group, layout }) =>
      `WRITER_GROUP ${group} writes the same measurements with other settings (${layoutChanges(layout, wanted).map(describeChange).join('; ')}). That is right only if the two groups have never had a device in common`,
  );
  if (unbuilt.length > 0)
    notices.push(`The stored readings have no rollups in ${unbuilt.join(', ')}. ${BUILD_HISTORY}`);
  const next = revised([], wanted, unbuilt.length > 0 ? 'partial' : 'complete');
  return { problems: [], notices, next };
}

/**
 * A worker calls this before its first write. Unless there are problems, it records the settings,
 * and takes over the records of an earlier release.
 */
export async function claimLayout(
  control: ControlRecord,
): Promise<Agreement & { state: ControlState }> {
  const { group } = control;
  let agreement: Agreement = { problems: [], notices: [] };
  const state = await control.update(async (current) => {
    const { next, problems, notices } = await propose(control, current);
    agreement = { problems, notices };
    if (!next) return current.inherited && problems.length === 0 ? {} : undefined;
    const others = current.layouts.filter((other) => other.group !== group);
    return { layouts: [...others, { group, layout: next }] };
  });
  return { ...agreement, state };
}

/** It writes nothing. An account that may not read the record is told that there is none. */
export async function describeStored(control: ControlRecord): Promise<StoredMeaning> {
  const meaningOf = ({ problems, followed }: Proposal, layouts: GroupLayout[]): StoredMeaning => ({
    problems,
    partial: followed?.state === 'partial',
    recorded: followed !== undefined,
    meaningFrom: followed ? meaningFromOf(followed) : -Infinity,
    bookingFrom: followed?.bookingFrom ?? -Infinity,
    formerMeanings: followed?.formerMeanings ?? [],
    layouts,
  });
  try {
    const state = await control.read();
    const layouts = reachedBy(state, control.group, await control.wanted());
    return meaningOf(await propose(control, state), layouts);
  } catch (error) {
    if (isMisconfigured(error)) return meaningOf({ problems: [], notices: [] }, []);
    throw error;
  }
}

/** Revises the layout of every group that a migration reaches, or makes the first one. */
export async function reviseLayouts(
  control: ControlRecord,
  revise: (layout: RecordedLayout) => RecordedLayout,
): Promise<void> {
  await control.update(async (state) => {
    const reached = reachedBy(state, control.group, await control.wanted());
    const untouched = state.layouts.filter((one) => !reached.includes(one));
    if (reached.length === 0)
      reached.push({ group: control.group, layout: await firstLayout(control) });
    const layouts = reached.map(({ group, layout }) => ({ group, layout: revise(layout) }));
    return { layouts: [...untouched, ...layouts] };
  });
}
