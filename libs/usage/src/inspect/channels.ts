// A device may have several series. They are channels that measure different things side by side, as
// phases do, or else one stream of readings whose tags changed. Only the second kind can go wrong.
import { MINUTES_PER_DAY, numberAt, tagsOf } from '#readings';
import type { Range } from '#storage';
import { lengthOf, overlap } from '../read/range';
import type { Slot } from './gaps';
import type { Day, History } from './history';
import type { Inquiry } from './inquiry';

/** A series is a copy of another if over this share of their readings are the same. */
const COPIED_SHARE = 0.9;
/** A corrected reading is taken to be within this share of the original. */
const CORRECTION_SHARE = 0.25;
/** The channels of one meter publish a reading within this many minutes of each other. */
const TOGETHER_MINUTES = 60;
/** A channel that uploads in daily batches is still in use if it has a reading this recent. */
const IN_USE_MINUTES = 2 * MINUTES_PER_DAY;

/** A series, with its readings in the days that were read in full by the intervals in which they were due. */
export interface Channel {
  readonly history: History;
  readonly interval: number;
  readonly slots: readonly Slot[];
}

/** How another series of the same device stands to one. */
export interface Relation {
  readonly other: Channel;
  /** They report side by side, so neither fills the other's gaps. */
  readonly isBeside: boolean;
  /** The slots in which both hold a field, unless they are channels that always have. */
  readonly doubled: readonly Slot[];
}

/** Whether one series' readings came long after the other's, as those of a re-collection do. */
const werePublishedApart = (a: History, b: History): boolean =>
  Math.abs((a.delay ?? NaN) - (b.delay ?? NaN)) > TOGETHER_MINUTES;

/** Tells from the days' totals alone. Two series plainly are channels if they report together, and never the same use. */
export function mayBeOneStream(a: History, b: History): boolean {
  const isTelling = ({ row: ours }: Day, at: number): boolean => {
    const theirs = b.days[at].row;
    if (!ours || !theirs) return ours !== theirs;
    return a.inquiry.usages.some(({ column }) => ours[column] && ours[column] === theirs[column]);
  };
  return werePublishedApart(a, b) || a.days.some(isTelling);
}

export function relationOf(own: Channel, other: Channel): Relation {
  const { inquiry } = own.history;
  const { meet, shared, same, close } = compare(inquiry, own, other);
  const [a, b] = [own.history.lifetime, other.history.lifetime];
  const both = overlap(a, b);
  // Channels may come in separate messages, so one may be a reading ahead.
  const slack = Math.max(own.interval, other.interval);
  const beganTogether = !(Math.abs(a.from - b.from) > slack);
  const read = inquiry.daysRead;
  const timeIn = (span: Range): number => lengthOf(overlap(span, read));
  const livedTogether = timeIn(both) > Math.max(timeIn(a), timeIn(b)) / 2;
  // A day on which both were complete was not read in full.
  const sharedADay = own.history.days.some(
    (day, at) => day.row && other.history.days[at].row && !own.history.wasRead(day),
  );
  // Series that take turns, as a day and a night tariff do, live together but share no slot.
  const takeTurns = !meet && !sharedADay && own.slots.length > 0 && other.slots.length > 0;
  // Two loads that are steady may be equal for ever, but two that vary are equal only in a copy.
  const isCopy =
    same.length > COPIED_SHARE * shared.length &&
    (both.from >= inquiry.range.from || same.some((value) => value !== same[0]));
  const isBeside = !isCopy && !takeTurns && both.from < both.to && (beganTogether || livedTogether);
  const oneEnded = both.to < read.to && Math.abs(a.to - b.to) > slack;
  const areOld = both.from < read.from;
  const goOn = both.to > inquiry.now - IN_USE_MINUTES;
  // A series that stops soon after it began may be a channel that failed, unless it follows the other.
  const wasResent = werePublishedApart(own.history, other.history)
    ? !(areOld && goOn)
    : oneEnded && !areOld && close > COPIED_SHARE * shared.length;
  const alwaysHave = !wasResent && (beganTogether || (both.from < inquiry.range.from && !oneEnded));
  return { other, isBeside, doubled: isBeside && alwaysHave ? [] : shared };
}

interface Comparison {
  /** Whether any slot has a field from both. */
  readonly meet: boolean;
  /** The slots in which both have some use. Zero cannot be counted twice, and idle channels all give it. */
  readonly shared: Slot[];
  /** The use of those slots in which both have the same. */
  readonly same: number[];
  /** In how many of them one's use could be a correction of the other's. */
  readonly close: number;
}

function compare({ layout, usages }: Inquiry, own: Channel, other: Channel): Comparison {
  // Channels may well share a voltage or a status, so only use is compared where there is any.
  const fields = usages.length > 0 ? usages.map(({ field }) => field) : [...layout.fields.keys()];
  const theirs = new Map(other.slots.map((slot) => [slot.from, slot]));
  const found = { meet: false, shared: [] as Slot[], same: [] as number[], close: 0 };
  for (const slot of own.slots) {
    const twin = theirs.get(slot.from);
    // A change of tags falls within some rollup, which both series then hold a part of.
    const room = Math.max(1, (slot.to - slot.from) / own.interval);
    if (!twin || slot.samples + twin.samples <= room) continue;
    const pairs = fields.map((field) =>
      [slot, twin].map(({ readings }) => numberAt(readings[0].row, field)),
    );
    found.meet ||= pairs.some((pair) => !pair.some(Number.isNaN));
    const used = pairs.filter((pair) => pair.every(Boolean));
    if (used.length === 0) continue;
    found.shared.push(slot);
    if (used.every(([a, b]) => Math.abs(a - b) <= CORRECTION_SHARE * Math.abs((a + b) / 2)))
      found.close++;
    if (used.every(([a, b]) => a === b)) found.same.push(used[0][0]);
  }
  return found;
}

/** Of series that fill each other's gaps, a gap is that of the one which was in use when it began. */
export function ownsGap(own: History, others: readonly History[], { from }: Range): boolean {
  // One that has yet to begin comes after all those that have ended.
  const distance = ({ lifetime }: History): number =>
    lifetime.from > from ? 2 ** 32 + lifetime.from : Math.max(0, from - lifetime.to);
  return others.every((other) => distance(own) <= distance(other));
}

/** The tags that tell two series apart, with the values that the first has. */
export function tagsApart({ series }: History, other: History): string {
  const [ours, theirs] = [series, other.series].map(
    ({ key }) => new Map(Object.entries(tagsOf(key))),
  );
  const keys = [...new Set([...ours.keys(), ...theirs.keys()])].sort();
  return keys
    .filter((key) => ours.get(key) !== theirs.get(key))
    .map((key) => (ours.has(key) ? `${key}=${ours.get(key) ?? ''}` : `no ${key}`))
    .join(' ');
}
