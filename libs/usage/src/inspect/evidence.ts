import type { RowValue } from '#readings';
import { setImmediate } from 'node:timers/promises';
import { finderOf } from '../read/range';
import { sumOf } from '../read/rows';
import { type Channel, ownsGap, type Relation, relationOf } from './channels';
import { compareSlots, type Gap, type Slot, slotsOf, timedReadings } from './gaps';
import type { History } from './history';
import type { Inquiry } from './inquiry';
import { ASSUMED_INTERVAL, intervalOfReadings } from './intervals';
import { type Silence, silencesOf } from './silences';

/** All the passes over this many readings take a few tens of milliseconds. */
const READINGS_PER_TURN = 5000;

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
export async function evidenceOf(
  inquiry: Inquiry,
  histories: readonly History[],
): Promise<Evidence[]> {
  const known = histories.find(({ interval }) => interval !== undefined)?.interval;
  const channels: Channel[] = [];
  for (const history of histories) {
    const interval = history.interval ?? known ?? inquiry.question.interval ?? ASSUMED_INTERVAL;
    const slots = await inTurn(history, () => slotsOf(inquiry, history.readings, interval));
    channels.push({ history, interval, slots });
  }
  const evidence: Evidence[] = [];
  for (const own of channels) {
    const { history, interval } = own;
    const relations = await inTurn(history, () =>
      channels.flatMap((other) => (other === own ? [] : relationOf(inquiry, own, other))),
    );
    const standIns = relations.flatMap(({ isBeside, other }) => (isBeside ? [] : other.history));
    const silences = await inTurn(history, () => silencesOf(inquiry, history, interval));
    const gaps = await inTurn(history, () => gapsOf(inquiry, own, standIns));
    const missingValues = await inTurn(history, () =>
      history.hasField.map((has, field) => (has ? missingValuesOf(inquiry, own, field) : [])),
    );
    const idleDuring = finderOf(silences.filter(({ isIdle }) => isIdle));
    const [sums, registers] = [history.sentOf(inquiry.sums), history.sentOf(inquiry.registers)];
    // Registers that stood still have lost nothing by not being read.
    const wasIdle = (gap: Gap): boolean =>
      sums.length === 0 &&
      registers.length > 0 &&
      registers.every(({ field }) =>
        idleDuring(gap).some((one) => one.field === field && gap.to - one.to <= interval),
      );
    const missing = gaps.missing.filter((gap) => ownsGap(history, standIns, gap) && !wasIdle(gap));
    evidence.push({ ...own, ...gaps, inquiry, missing, missingValues, silences, relations });
  }
  return evidence;
}

/** Goes through a series' readings once. If they are many, a worker's live readings go first. */
export async function inTurn<T>({ excerpts }: History, pass: () => T): Promise<T> {
  if (sumOf(excerpts.map(({ readings }) => readings.length)) > READINGS_PER_TURN)
    await setImmediate();
  return pass();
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
