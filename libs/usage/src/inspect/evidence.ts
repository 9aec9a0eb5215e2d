import { letOthersRun } from '../read/pause';
import { finderOf } from '../read/range';
import { type Channel, ownsGap, type Relation, relationOf } from './channels';
import { compareWithDue, slotsOf, timedReadings } from './gaps';
import type { Excerpt, Gap, History, Reading } from './history';
import type { Inquiry } from './inquiry';
import { ASSUMED_INTERVAL, intervalOfReadings } from './intervals';
import { type Silence, silencesOf } from './silences';

/** What the readings of one series show. The checks in warnings.ts make their warnings from this. */
export interface Evidence extends Channel {
  readonly inquiry: Inquiry;
  /** The spans that lack readings, which no other series holds in its place. */
  readonly missing: readonly Gap[];
  readonly surplus: readonly Gap[];
  readonly silences: readonly Silence[];
  /** The device's other series. */
  readonly relations: readonly Relation[];
}

/** Judges all the series of one device. */
export async function evidenceOf(histories: readonly History[]): Promise<Evidence[]> {
  const known = histories.find(({ interval }) => interval !== undefined)?.interval;
  const channels: Channel[] = [];
  for (const history of histories) {
    const interval = history.interval ?? known ?? ASSUMED_INTERVAL;
    channels.push({
      history,
      interval,
      slots: slotsOf(history.inquiry, history.readings, interval),
    });
    await letOthersRun();
  }
  const evidence: Evidence[] = [];
  for (const own of channels) {
    const relations = channels
      .filter((other) => other !== own)
      .map((other) => relationOf(own, other));
    const silences = silencesOf(own.history, own.interval);
    await letOthersRun();
    const gaps = gapsOf(own, standInsOf(relations), silences);
    evidence.push({ ...own, ...gaps, inquiry: own.history.inquiry, silences, relations });
    await letOthersRun();
  }
  return evidence;
}

/** The series that report in another's place, and not beside it. */
export const standInsOf = (relations: readonly Relation[]): History[] =>
  relations.filter(({ isBeside }) => !isBeside).map(({ other }) => other.history);

function gapsOf(
  { history, interval }: Channel,
  standIns: readonly History[],
  silences: readonly Silence[],
): { missing: Gap[]; surplus: Gap[] } {
  const { inquiry, excerpts } = history;
  const compare = (
    excerpt: Excerpt,
    sources: readonly History[],
  ): ReturnType<typeof compareWithDue> => {
    const readings = sources.flatMap((one) => timedReadings(one.excerptOf(excerpt)));
    readings.sort((a, b) => a.from - b.from);
    return compareWithDue(inquiry, readings, interval, excerpt);
  };
  const alone = excerpts.map((excerpt) => compare(excerpt, [history]));
  const together =
    standIns.length > 0 ? excerpts.map((one) => compare(one, [history, ...standIns])) : alone;

  // Registers that stood still have lost nothing by not being read.
  const idleDuring = finderOf(silences.filter(({ isIdle }) => isIdle));
  const registers = inquiry.registers.filter((register) => history.sends([register]));
  const wasIdle = (gap: Gap): boolean =>
    !history.sends(inquiry.sums) &&
    registers.length > 0 &&
    registers.every(({ field }) =>
      idleDuring(gap).some((one) => one.field === field && gap.to - one.to <= interval),
    );
  const missing = together
    .flatMap((found) => found.missing)
    .filter((gap) => ownsGap(history, standIns, gap) && !wasIdle(gap))
    .concat(history.shortCells.filter((cell) => !history.wasRead(cell)))
    .sort((a, b) => a.from - b.from);
  return { missing, surplus: alone.flatMap(({ surplus }) => surplus) };
}

/**
 * The spans in which a field has no values although its series goes on. A field may be sent less
 * often than the others, so it is judged by an interval of its own.
 */
export function missingValuesOf({ inquiry, history, interval }: Evidence, field: number): Gap[] {
  if (!history.hasField[field]) return [];
  const hasField = ({ row }: Reading): boolean => !Number.isNaN(row[field]);
  const usual =
    history.fieldIntervals[field] ?? intervalOfReadings(history.readings.filter(hasField));
  const own = Math.max(interval, usual ?? interval);
  return history.excerpts.flatMap((excerpt) => {
    const lackingDuring = finderOf(
      excerpt.readings.filter((one) => one.samples > 0 && !hasField(one)),
    );
    const { missing } = compareWithDue(inquiry, excerpt.readings.filter(hasField), own, excerpt);
    return missing.filter((gap) => lackingDuring(gap).length > 0);
  });
}
