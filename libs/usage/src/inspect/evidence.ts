import type { RowValue } from '#readings';
import { finderOf } from '../read/range';
import { type Channel, ownsGap, type Relation, relationOf } from './channels';
import { compareSlots, type Gap, type Slot, slotsOf, timedReadings } from './gaps';
import type { History } from './history';
import type { Inquiry } from './inquiry';
import { ASSUMED_INTERVAL, intervalOfReadings } from './intervals';
import { type Silence, silencesOf } from './silences';

/** What the readings of one series show. The checks in warnings.ts make their warnings from this. */
export interface Evidence {
  readonly inquiry: Inquiry;
  readonly history: History;
  readonly interval: number;
  /** Its readings in the days that were read in full, by the intervals in which they were due. */
  readonly slots: readonly Slot[];
  /** The spans of the range that lack readings, which no other series holds in its place. */
  readonly missing: readonly Gap[];
  readonly surplus: readonly Gap[];
  /** By field, the spans in which it has no values although the series goes on. */
  readonly missingValues: readonly (readonly Gap[] | undefined)[];
  readonly silences: readonly Silence[];
  /** The device's other series. */
  readonly relations: readonly Relation[];
}

/** Judges all the series of one device. */
export function evidenceOf(inquiry: Inquiry, histories: readonly History[]): Evidence[] {
  const known = histories.find(({ interval }) => interval !== undefined)?.interval;
  const channels = histories.map((history): Channel => {
    const interval = history.interval ?? known ?? inquiry.question.interval ?? ASSUMED_INTERVAL;
    return { history, interval, slots: slotsOf(inquiry, history.readings, interval) };
  });
  return channels.map((own) => {
    const { history, interval } = own;
    const relations = channels.flatMap((other) =>
      other === own ? [] : relationOf(inquiry, own, other),
    );
    const standIns = relations.flatMap(({ isBeside, other }) => (isBeside ? [] : other.history));
    const silences = silencesOf(inquiry, history, interval);
    const { missing, surplus } = gapsOf(inquiry, own, standIns);
    const idleDuring = finderOf(silences.filter(({ isIdle }) => isIdle));
    // Registers that stood still have lost nothing by not being read.
    const wasIdle = (gap: Gap): boolean =>
      inquiry.sums.length === 0 &&
      inquiry.registers.length > 0 &&
      inquiry.registers.every(({ field }) =>
        idleDuring(gap).some((one) => one.field === field && gap.to - one.to <= interval),
      );
    return {
      ...own,
      inquiry,
      missing: missing.filter((gap) => ownsGap(history, standIns, gap) && !wasIdle(gap)),
      surplus,
      missingValues: history.hasField.map((has, field) =>
        has ? missingValuesOf(inquiry, own, field) : [],
      ),
      silences,
      relations,
    };
  });
}

function gapsOf(
  inquiry: Inquiry,
  { history, interval }: Channel,
  standIns: readonly History[],
): { missing: Gap[]; surplus: Gap[] } {
  const found = history.excerpts.map((excerpt) => {
    const compare = (sources: readonly History[]): ReturnType<typeof compareSlots> => {
      const readings = sources.flatMap((one) =>
        timedReadings(inquiry, one.excerptOf(excerpt), interval),
      );
      readings.sort((a, b) => a.from - b.from);
      return compareSlots(inquiry, slotsOf(inquiry, readings, interval), interval, excerpt);
    };
    const alone = compare([history]);
    return standIns.length > 0
      ? { ...alone, missing: compare([history, ...standIns]).missing }
      : alone;
  });
  return {
    missing: found.flatMap(({ missing }) => missing),
    surplus: found.flatMap(({ surplus }) => surplus),
  };
}

/** A field may be sent less often than the others, so it is judged by an interval of its own. */
function missingValuesOf(inquiry: Inquiry, { history, interval }: Channel, field: number): Gap[] {
  const hasField = ({ row }: { row: readonly RowValue[] }): boolean => !Number.isNaN(row[field]);
  const usual =
    history.fieldIntervals[field] ?? intervalOfReadings(history.readings.filter(hasField));
  const own = Math.max(interval, usual ?? interval);
  return history.excerpts.flatMap((excerpt) => {
    const lackingDuring = finderOf(
      excerpt.readings.filter((one) => one.samples > 0 && !hasField(one)),
    );
    const slots = slotsOf(inquiry, excerpt.readings.filter(hasField), own);
    const { missing } = compareSlots(inquiry, slots, own, excerpt);
    return missing.filter((gap) => lackingDuring(gap).length > 0);
  });
}
