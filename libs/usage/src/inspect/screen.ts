// Most meters are regular, and their cells are then all that is read of them. This file picks the
// days that must be read in full. It may pick too many, which costs only time: no warning is made here.
import { MINUTES_PER_DAY, numberAt, readsZero } from '#readings';
import { type Row, samplesOf } from '#rollup';
import type { Call, Range, Selection } from '#storage';
import { tierSpansOf } from '../read/cells';
import { appendSpan, contains, overlap, overlaps } from '../read/range';
import type { Reader } from '../read/reader';
import { addUp, devicesOf, groupedBy, sumOf } from '../read/rows';
import { werePublishedApart } from './channels';
import { MOST_VERSIONS_PER_MINUTE } from './excerpts';
import type { History } from './history';
import { DAYS_ESTIMATED_FROM, type Grid, type Inquiry } from './inquiry';
import { intervalOfCounts, readingsDue } from './intervals';
import { busyDayOf, daysWithOutliers } from './outliers';

/** A day of this many times a busy day's use may have been sent again on top of its readings. */
const RESENT_FACTOR = 1.5;
/** A wobbling clock leaves many of a day's minutes empty. Fewer are looked at one by one. */
const LEAST_WOBBLED_MINUTES = 20;
/** The journal of a meter that reports more often than this costs too much to count for a whole range. */
const LEAST_COUNTED_INTERVAL = 5;

/**
 * The journal's count can clear a day that is `wobbling`, `high` or `resent`. An `irregular` one is
 * read if it bears on the range. An `outlying` one is read along with any other, or its outlier would
 * pass for usual use.
 */
type Suspicion = 'irregular' | 'outlying' | 'wobbling' | 'high' | 'resent' | undefined;

/** Gives, for each device that has any, the spans of whole days that must be read in full. */
export async function screen(
  reader: Reader,
  inquiry: Inquiry,
  grid: Grid,
  devices: ReadonlyMap<string, readonly History[]>,
): Promise<Map<string, Range[]>> {
  const { layout, days, question } = inquiry;
  const histories = [...devices.values()].flat();
  for (const history of histories) {
    history.days = days.map((day) => addUp(layout, grid.rowsOf(history.cells, [day])));
    history.interval = question.interval ?? intervalOfCounts(days, history.days.map(samplesOf));
  }
  const suspicions = new Map(histories.map((one) => [one, suspectDays(inquiry, grid, one)]));
  await suspectMissingValues(reader, inquiry, suspicions);
  await suspectResent(reader, inquiry, suspicions);
  for (const index of days.keys()) {
    await consultJournal(reader, inquiry, index, suspicions);
    await suspectZeros(reader, inquiry, grid, index, suspicions);
  }

  const spans = new Map<string, Range[]>();
  for (const [deviceId, own] of devices) {
    const mayBeDoubled = own.some((a, at) =>
      own.slice(0, at).some((b) => !areChannels(inquiry, a, b)),
    );
    const suspects = days.map(
      (_, at) =>
        own.length === 0 ||
        own.some((one) => suspicions.get(one)?.[at]) ||
        (mayBeDoubled && own.filter((one) => one.days[at]).length > 1),
    );
    const outlying = days.map((_, at) =>
      own.some((one) => suspicions.get(one)?.[at] === 'outlying'),
    );
    const wanted = spansToRead(inquiry, own, suspects, outlying);
    if (wanted.length > 0) spans.set(deviceId, wanted);
  }
  return spans;
}

function suspectDays(inquiry: Inquiry, grid: Grid, history: History): Suspicion[] {
  const { days, layout, registers, sums, usages, range } = inquiry;
  const { interval } = history;
  const suspicions = days.map((day, at): Suspicion => {
    const [row, length] = [history.days[at], day.to - day.from];
    const samples = samplesOf(row);
    // InfluxDB can neither follow a register through minutes, nor count points of several fields.
    const needsPoints = registers.length > 0 || (layout.fields.length > 1 && samples < length);
    const fromMinutes = (tierSpan: Grid['tierSpans'][number]): boolean =>
      tierSpan.tier === 0 && overlaps(tierSpan, day) && overlaps(day, range);
    if (interval === undefined || (needsPoints && grid.tierSpans.some(fromMinutes)))
      return 'irregular';
    // A function that was added to a field is lacking from the older rollups, up to some time of a day.
    if ([row, history.days[at - 1]].some((one) => lacksFunction(inquiry, one))) return 'irregular';
    if (isComplete(inquiry, interval, day, samples)) return undefined;
    const isWobbling = interval === 1 && length - samples >= LEAST_WOBBLED_MINUTES;
    return isWobbling && samples > length / 2 ? 'wobbling' : 'irregular';
  });
  for (const { column } of sums) {
    const totals = history.days.map((row) => Math.abs(numberAt(row, column)) || 0);
    const busyDay = busyDayOf(totals);
    const looksLikeRegister = neverFalls(history, column);
    for (const [at, total] of totals.entries()) {
      if (looksLikeRegister) suspicions[at] = 'irregular';
      else if (total > RESENT_FACTOR * busyDay) suspicions[at] ??= 'high';
    }
  }
  for (const { column } of usages) {
    for (const [at, mayHold] of daysWithOutliers(history, column).entries())
      if (mayHold) suspicions[at] = 'outlying';
  }
  return suspicions;
}

const lacksFunction = ({ layout }: Inquiry, row: Row | undefined): boolean =>
  row !== undefined &&
  layout.aggregates.some(
    ({ field, column, countColumn = column }) =>
      !Number.isNaN(row[field]) && Number.isNaN(row[countColumn]),
  );

/** Whether a day has the readings that are due. One that has not ended may be a little behind. */
function isComplete(inquiry: Inquiry, interval: number, day: Range, count: number): boolean {
  const dueBy = (minute: number): number =>
    readingsDue(inquiry.layout.zone, interval, overlap(day, { from: -Infinity, to: minute }));
  return count >= dueBy(inquiry.settled - interval + 1) && count <= dueBy(inquiry.now + 2);
}

/** Whether the mean reading of a sum rises from each day to the next, as a register's would. */
function neverFalls({ days }: History, column: number): boolean {
  const means = days.map((row) => numberAt(row, column) / samplesOf(row)).filter(Number.isFinite);
  const rises = means.every((mean, at) => at === 0 || mean >= means[at - 1]);
  return rises && means[0] > 0 && means[means.length - 1] > means[0] * (1 + 1e-9);
}

/** Whether two series plainly are channels: they report together, and never the same use in a day. */
function areChannels({ usages }: Inquiry, a: History, b: History): boolean {
  if (werePublishedApart(a, b)) return false;
  return a.days.every((ours, at) => {
    const theirs = b.days[at];
    if (!ours || !theirs) return ours === theirs;
    return usages.every(({ column }) => !ours[column] || ours[column] !== theirs[column]);
  });
}

/**
 * A rollup counts its minutes, but not those of each field. So where a reading may lack a field that
 * measures use, InfluxDB counts that field's values in the finest tier.
 */
async function suspectMissingValues(
  reader: Reader,
  inquiry: Inquiry,
  suspicions: ReadonlyMap<History, Suspicion[]>,
): Promise<void> {
  const { layout, days, usages, range } = inquiry;
  const optional = usages.filter(({ field }) => !layout.fields[field].required);
  const fields = [...new Set(optional.map(({ field }) => field))];
  if (layout.fields.length === 1 || fields.length === 0) return;
  const tier = inquiry.finestKept(range.from);
  const counts = await byDay(
    reader,
    { tier, deviceIds: devicesOf(suspicions.keys()) },
    days,
    'count',
    fields,
  );
  for (const [history, own] of suspicions) {
    for (const [at, field] of fields.entries()) {
      const perDay = days.map(({ from }) => counts.get(`${from} ${history.series.key}`)?.[at] ?? 0);
      history.hasField[field] = perDay.some(Boolean);
      if (!history.hasField[field]) continue;
      const interval = (history.fieldIntervals[field] = intervalOfCounts(days, perDay));
      for (const [index, day] of days.entries()) {
        const isInEvery = tier === 0 && perDay[index] === samplesOf(history.days[index]);
        const isRegular = interval && isComplete(inquiry, interval, day, perDay[index]);
        if (!isInEvery && !isRegular && own[index] !== 'outlying') own[index] = 'irregular';
      }
    }
  }
}

/** Whether some readings have more versions than others, as when totals were sent on top of their parts. */
const isPartlyResent = (versions: number, samples: number): boolean =>
  versions > samples && versions <= MOST_VERSIONS_PER_MINUTE * samples && versions % samples !== 0;

/**
 * No day stands out when a whole month of quarter hours is sent again as hours, so the journal of each
 * sum is counted. Of a fast meter, only the day in the middle of the range is.
 */
async function suspectResent(
  reader: Reader,
  { days, range, sums, state }: Inquiry,
  suspicions: ReadonlyMap<History, Suspicion[]>,
): Promise<void> {
  const kept = [...days.keys()].filter(
    (at) => overlaps(days[at], range) && days[at].from >= state.horizons[0],
  );
  if (kept.length === 0) return;
  const summed = [...suspicions].filter(([history]) => history.sentOf(sums).length > 0);
  const bySpeed = groupedBy(summed, ([{ interval = 1 }]) => interval < LEAST_COUNTED_INTERVAL);
  for (const [isFast, some] of bySpeed) {
    const counted = isFast ? [kept[Math.floor(kept.length / 2)]] : kept;
    const span = { from: days[counted[0]].from, to: days[counted[counted.length - 1]].to };
    const versions = await reader.countVersions(devicesOf(some.map(([history]) => history)), span);
    for (const [history, own] of some) {
      const samples = sumOf(counted.map((at) => samplesOf(history.days[at])));
      if (!isPartlyResent(versions.get(history.series.key) ?? 0, samples)) continue;
      for (const at of kept) own[at] ??= 'resent';
    }
  }
}

/** A function of some fields, by each day's start and the series key. */
async function byDay(
  reader: Reader,
  selection: Omit<Selection, 'range'>,
  days: readonly Range[],
  fn: Call['fn'],
  fields: readonly number[],
): Promise<Map<string, number[]>> {
  const calls = fields.map((column) => ({ fn, column }));
  const edges = [days[0].from, ...days.map(({ to }) => to)];
  const answers = new Map<string, number[]>();
  for (const range of tierSpansOf(edges, reader.windows, () => 0)) {
    const periods = { minutes: range.cellMinutes ?? MINUTES_PER_DAY, origin: range.from };
    const found = await reader.aggregate({ ...selection, range }, calls, periods);
    for (const { series, minute, cells } of found) {
      answers.set(
        `${minute} ${series.key}`,
        fields.map((_, at) => numberAt(cells, at)),
      );
    }
  }
  return answers;
}

/**
 * Clears the suspects of one day by counting their journal. A high day is clear if nothing in it was
 * sent twice, and a resent one also if all of it was. A wobbling one is clear if the journal has every
 * reading, and its rollups every minute.
 */
async function consultJournal(
  reader: Reader,
  { layout, days, range }: Inquiry,
  index: number,
  suspicions: ReadonlyMap<History, Suspicion[]>,
): Promise<void> {
  const day = days[index];
  const bySuspicion = groupedBy(suspicions, ([, own]) => own[index]);
  const [high, resent, wobbling] = (['high', 'resent', 'wobbling'] as const).map(
    (suspicion) => bySuspicion.get(suspicion) ?? [],
  );
  const idsOf = (some: typeof high): string[] => devicesOf(some.map(([history]) => history));
  const deviceIds = overlaps(day, range) ? idsOf([...high, ...resent, ...wobbling]) : [];
  const counted = await reader.countVersions(deviceIds, day);
  const versionsOf = ({ series }: History): number => counted.get(series.key) ?? 0;
  for (const [history, own] of high) {
    if (versionsOf(history) <= samplesOf(history.days[index])) own[index] = undefined;
  }
  for (const [history, own] of resent) {
    if (!isPartlyResent(versionsOf(history), samplesOf(history.days[index])))
      own[index] = undefined;
  }
  const whole = wobbling.filter(([history]) => versionsOf(history) === day.to - day.from);
  const minutes = await byDay(reader, { tier: 0, deviceIds: idsOf(whole) }, [day], 'count', [
    ...layout.fields.keys(),
  ]);
  for (const [{ series, days: totals }, own] of whole) {
    const stored = Math.max(...(minutes.get(`${day.from} ${series.key}`) ?? [0]));
    if (stored === samplesOf(totals[index])) own[index] = undefined;
  }
}

/**
 * A register that has failed gives zeros, and its rollups then look like those of an idle one. Only
 * the minutes tell the two apart. It matters only on a day that holds an edge of some row or peak.
 */
async function suspectZeros(
  reader: Reader,
  { layout, days, registers, range, question }: Inquiry,
  grid: Grid,
  index: number,
  suspicions: ReadonlyMap<History, Suspicion[]>,
): Promise<void> {
  const day = days[index];
  const isDivided = question.every ?? question.bands ?? question.peak ?? question.accounts;
  if (!isDivided && ![range.from - 1, range.to - 1].some((edge) => contains(day, edge))) return;
  const fields = registers.map(({ field }) => field).filter((at) => !readsZero(layout.fields[at]));
  if (fields.length === 0) return;
  const still = [...suspicions].filter(
    ([history, own]) =>
      !own[index] &&
      grid.rowsOf(history.cells, [day]).some((row) => fields.some((at) => row[at] === 0)),
  );
  const deviceIds = devicesOf(still.map(([history]) => history));
  const least = await byDay(reader, { tier: 0, deviceIds }, [day], 'min', fields);
  for (const [{ series }, own] of still) {
    if (least.get(`${day.from} ${series.key}`)?.includes(0)) own[index] = 'irregular';
  }
}

/** Of the days outside the range, only those are read that can bear on it. */
function spansToRead(
  { days, range, registers, sums, question }: Inquiry,
  histories: readonly History[],
  suspects: readonly boolean[],
  outlying: readonly boolean[],
): Range[] {
  const reach = registers.length > 0 || histories.length > 1 ? 1 : 0;
  const near = { from: range.from - reach, to: range.to + reach };
  const isUnknown = histories.some(({ interval }) => interval === undefined);
  const isNeeded = days.map((day, at) => isUnknown || (suspects[at] && overlaps(day, near)));
  const wanted = isNeeded.map((needed, at) => needed || (outlying[at] && isNeeded.includes(true)));
  const ahead = question.estimate && sums.length > 0 ? DAYS_ESTIMATED_FROM : 0;
  const spans: Range[] = [];
  for (const [at, day] of days.entries()) {
    if (wanted.slice(at, at + ahead + 1).includes(true)) appendSpan(spans, day);
  }
  return spans;
}
