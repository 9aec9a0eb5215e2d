// Every reason why a total may be wrong, with its sentence. To add a warning, add a check to one of
// the tables here, and a row to docs/reference/wrong-bills.md. A check must find nothing in a clean meter.
import { counted, grouped, groupedBy } from '#common';
import { formatDuration } from '#config';
import {
  EVENT_KINDS,
  type EventKind,
  isRegister,
  type MeterEvent,
  MINUTES_PER_DAY,
  quote,
  type Series,
} from '#readings';
import type { Range } from '#storage';
import type { Warning } from '../model/answer';
import { tagsApart } from './channels';
import { type Evidence, missingValuesOf, standInsOf } from './evidence';
import { UNSET_READINGS_COUNTED } from './excerpts';
import type { History } from './history';
import type { Inquiry } from './inquiry';
import { meanOf, outliersOf, risingReadings } from './outliers';
import { registerReadingOf, registerReadingsOf } from './silences';
import { extentOf, lengthOf, overlap, overlaps } from '../read/range';
import { sumOf } from '../read/rows';
import type { UnsettledJob } from '../read/source';

/** What a check has found. It is a warning on each row that holds some of its span. */
interface Finding extends Range {
  readonly text: string;
  readonly amount?: number;
  /** The field that it concerns, and the minute of the reading that shows it, where there is one. */
  readonly field?: number;
  readonly minute?: number;
  /** A row that holds all of the span is right, and only one that holds a part of it is in doubt. */
  readonly onlyWhereCut?: boolean;
}

export interface Doubt extends Finding {
  readonly kind: string;
  readonly series: Series;
}

type Checks = Readonly<Record<string, (evidence: Evidence) => Finding[]>>;

/** A row gives this many warnings of a kind, and counts the rest. */
const TOLD_PER_KIND = 3;

/** Twelve digits show any difference, and hide the noise of summing floats. */
export const figure = (value: number): string =>
  Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(12)));

/** A step is the difference of two far larger readings, so it has fewer digits that are true. */
const amountOf = (value: number): string =>
  Number.isNaN(value) ? 'an unknown amount' : figure(Number(value.toFixed(7)) || value);

const during = (inquiry: Inquiry, { from, to }: Range): string =>
  `from ${inquiry.time(from)} to ${inquiry.time(to)}`;

/** The sentence for each kind of event that workers store. `at` is the time of its reading. */
const STORED_EVENTS: Record<
  EventKind,
  (event: MeterEvent, amount: string, at: string, span: string) => string
> = {
  'passed-over': ({ readings }, amount, at) =>
    `${counted(readings, 'reading')} passed over from ${at}: off by ${amount}`,
  gap: ({ amount: known }, amount, at, span) =>
    known === 0
      ? `the rise ${span} is unbooked: a reading that it needs has expired or was deleted`
      : `a rise of ${amount} up to ${at} is unbooked: no reading for longer than REGISTER_MAX_GAP`,
  'above-max': (_, amount, at) => `a step of ${amount} at ${at} is unbooked: it is above max`,
  surge: (_, amount, at) =>
    `a jump of ${amount} at ${at} is unbooked: it is far beyond the usual pace`,
  fall: ({ amount: change }, amount, at) =>
    `${change < 0 ? `fell by ${amountOf(-change)}` : `went from zeros to ${amount}`} at ${at}: the use in that step is unbooked`,
  reset: (_, amount, at) => `a step of ${amount} at ${at} is booked as a reset to zero`,
  wrap: (_, amount, at) => `a step of ${amount} at ${at} is booked across a wrap`,
  replaced: (_, amount, at) =>
    `a late reading replaced the minute ${at}: JOURNAL=1s would add them up, and give ${amount} more`,
  interleaved: (_, amount, at) =>
    `two sendings of the minute ${at} are both counted: the later one alone would change it by ${amount} (JOURNAL=1m keeps one reading a minute)`,
  closed: (_, amount, at) =>
    `later readings would change the closed window at ${at} by ${amount} (CLOSED_BEFORE)`,
  unchecked: (_, __, at) =>
    `an earlier release noted an odd reading at ${at}, which a migration could not judge again`,
  'resent-total': (_, amount, at, span) =>
    `the reading at ${at} seems to be the total ${span}, whose other readings add ${amount} to it`,
};

function storedEventsOf({ inquiry, history }: Evidence, kind: EventKind): Finding[] {
  return history.events
    .filter((event) => event.kind === kind)
    .map((event) => {
      const { from, to, field, amount, minute } = event;
      const [at, span] = [inquiry.time(minute), during(inquiry, event)];
      const text = STORED_EVENTS[kind](event, amountOf(amount), at, span);
      return { from, to, minute, amount, field, text };
    });
}

/** What happened in the readings. `sluice verify` and a meter's page list these too. */
const EVENTS: Checks = {
  ...Object.fromEntries(
    EVENT_KINDS.map((kind) => [
      // To a reader of totals, a gap is any span that lacks readings.
      kind === 'gap' ? 'unbooked-rise' : kind,
      (evidence: Evidence) => storedEventsOf(evidence, kind),
    ]),
  ),

  'carried-in': ({ inquiry, silences }) =>
    silences
      .filter(({ isOpen, isIdle }) => !isOpen && !isIdle)
      .map(({ from, to, field, rise }) => {
        const how =
          inquiry.question.estimate && rise > 0 ? 'shared out by time' : 'all booked at its end';
        const text = `no reading ${during(inquiry, { from, to })}: the rise of ${amountOf(rise)} in that time is ${how}`;
        return { from, to, minute: to, amount: rise, onlyWhereCut: true, field, text };
      }),

  'only-zeros': ({ inquiry, history, silences, missing, relations }) => {
    if (standInsOf(relations).some(({ lifetime }) => lifetime.to > history.lifetime.to)) return [];
    return silences
      .filter((silence) => silence.isOpen && !missing.some((gap) => overlaps(gap, silence)))
      .map(({ from, to, field }) => {
        const text = `only zeros or no values since ${inquiry.time(from)}: the use since then is unbooked`;
        return { from, to, field, text };
      });
  },

  outlier: ({ inquiry, history }) =>
    inquiry.usages.flatMap((usage) => {
      const { outliers, highest } = outliersOf(history, usage);
      const noun = isRegister(usage) ? 'step' : 'reading';
      return outliers.map(({ from, to, amount }) => {
        const at = inquiry.time(isRegister(usage) ? to : from);
        const text = `a ${noun} of ${amountOf(amount)} at ${at} is counted, although no other is beyond ${amountOf(highest)} (max= refuses such ${noun}s)`;
        return { from, to, amount, field: usage.field, text };
      });
    }),

  'register-in-sum': ({ inquiry, history }) =>
    inquiry.sums.flatMap(({ field }) => {
      const readings = risingReadings(history, field);
      if (readings.length === 0) return [];
      const ends = [readings[0], readings[readings.length - 1]];
      const [first, last] = ends.map(
        (one) => `${amountOf(meanOf(one, field))} at ${inquiry.time(one.from)}`,
      );
      const text = `the readings only rise, from ${first} to ${last}, and are added up: if they are a running total, the function must be register`;
      const amount = meanOf(ends[1], field) - meanOf(ends[0], field);
      return { ...extentOf(ends), amount, field, text };
    }),

  'two-series': ({ inquiry, history, relations, interval }) =>
    relations.flatMap(({ other, doubled }) => {
      const slots = doubled.filter((slot) => overlaps(slot, inquiry.range));
      if (slots.length === 0) return [];
      // Both rows get the same sentence, so that a group of them gives it once.
      const names = [tagsApart(history, other.history), tagsApart(other.history, history)].sort();
      const span = extentOf(slots);
      const amount = sumOf(slots.map(({ from, to }) => Math.ceil((to - from) / interval)));
      const text = `${counted(amount, 'reading')} counted twice, under both ${names.join(' and ')}, ${during(inquiry, span)}`;
      return { ...span, amount, text };
    }),

  'unheld-step': ({ inquiry, history, relations }) =>
    handovers(history, standInsOf(relations)).flatMap(([old, next]) =>
      inquiry.registers.flatMap(({ field }) => {
        const [left, reached] = [old.last, next.first].map(
          (one) => one && registerReadingOf(inquiry, field, one),
        );
        if (!left || !reached || left.level === reached.level) return [];
        const amount = reached.level - left.level;
        const text = `a step of ${amountOf(amount)} at ${inquiry.time(reached.closes)} is unbooked: no series holds the change from ${tagsApart(old, next)} to ${tagsApart(next, old)}`;
        const from = Math.min(left.closes, reached.closes - 1);
        return { from, to: reached.closes, amount, field, text };
      }),
    ),

  'double-rise': ({ inquiry, history, silences, relations }) =>
    silences.flatMap(({ from, to, field, level, rise }) =>
      standInsOf(relations).flatMap((other) => {
        // Its readings lie between this register's, so the two series are one dial.
        const within = other.excerpts
          .flatMap((excerpt) => registerReadingsOf(inquiry, field, excerpt))
          .filter((one) => one.closes >= from && one.closes <= to)
          .filter((one) => one.level >= level && one.level <= level + rise);
        const amount = (within.at(-1)?.level ?? 0) - (within.at(0)?.level ?? 0);
        const text = `a rise of ${amountOf(amount)} is counted twice: ${tagsApart(history, other)} and ${tagsApart(other, history)} both span it, up to ${inquiry.time(to)}`;
        return amount > 0 ? { from, to, amount, field, text } : [];
      }),
    ),

  'unset-clock': ({ inquiry, history: { unsetClock }, missing }) => {
    // Such readings can belong only to a range that lacks some.
    if (unsetClock.length === 0 || missing.length === 0) return [];
    const amount = sumOf(unsetClock.map(({ samples }) => samples));
    const least = unsetClock.length >= UNSET_READINGS_COUNTED ? 'at least ' : '';
    const text = `${least}${counted(amount, 'reading')} stored from ${inquiry.time(unsetClock[0].from)}: likely an unset clock`;
    return [{ ...extentOf(missing), amount, text }];
  },
};

/** The changes of tags that a series has a part in: each old series, with the one that followed it. */
function handovers(history: History, standIns: readonly History[]): [History, History][] {
  const all = [history, ...standIns];
  const pairs = all.flatMap((next): [History, History][] => {
    const { from } = next.lifetime;
    const distance = (old: History): number => tagsApart(old, next).split(' ').length;
    const earlier = all.filter(({ lifetime }) => lifetime.from < from);
    earlier.sort((a, b) => distance(a) - distance(b) || b.lifetime.to - a.lifetime.to);
    const old = earlier.at(0);
    return old && old.lifetime.to <= from ? [[old, next]] : [];
  });
  return pairs.filter((pair) => pair.includes(history));
}

/** Whether the readings are all there, and fit the question. */
const COMPLETENESS: Checks = {
  missing: ({ inquiry, history, missing }) =>
    missing.map(({ from, to, count }) => {
      const { range } = inquiry;
      const isAll =
        from <= range.from &&
        to >= range.to &&
        !history.readings.some((one) => overlaps(one, range));
      const last = history.last && history.last.to <= range.from ? history.last.from : undefined;
      const text = isAll
        ? `no reading in the range${last === undefined ? '' : `: the last was at ${inquiry.time(last)}`}`
        : `${counted(count, 'reading')} missing ${during(inquiry, { from, to })}`;
      return { from, to, amount: count, text };
    }),

  'missing-field': (evidence) =>
    evidence.inquiry.layout.fields.flatMap((_, field) =>
      missingValuesOf(evidence, field).map(({ from, to, count }) => {
        const text = `${counted(count, 'value')} missing ${during(evidence.inquiry, { from, to })}, while other fields go on`;
        return { from, to, amount: count, field, text };
      }),
    ),

  surplus: ({ inquiry, history, surplus, interval }) => {
    // A register loses nothing by being read more often, so only a sum or a stated interval counts.
    if (!history.sends(inquiry.sums) && !inquiry.question.interval) return [];
    return surplus.map(({ from, to, count }) => {
      const text = `${counted(count, 'reading')} more than one every ${formatDuration(interval)} ${during(inquiry, { from, to })}: some use may be stored twice`;
      return { from, to, amount: count, text };
    });
  },

  'too-coarse': ({ inquiry: { division, range, question }, history: { interval = 1 } }) => {
    const isDivided =
      division.stepMinutes < MINUTES_PER_DAY ||
      (question.peak ?? question.every) === MINUTES_PER_DAY;
    if (!isDivided || division.stepMinutes % interval === 0) return [];
    const text = `it reports every ${formatDuration(interval)}, so its use cannot be divided into steps of ${formatDuration(division.stepMinutes)}`;
    return [{ ...range, text }];
  },

  'early-deltas': ({ inquiry, history: { severalDeltasAt } }) => {
    if (severalDeltasAt === undefined) return [];
    const text = `it sends several deltas a minute, as at ${inquiry.time(severalDeltasAt)}, which TIMESTAMP_MARKS=end books up to 50 s early: set JOURNAL=1s`;
    return [{ ...inquiry.range, text }];
  },

  'lost-minutes': ({ inquiry, history }) =>
    history.unsure.map((span) => ({
      ...span,
      text: `readings that decide the rise ${during(inquiry, span)} may have expired: give times on the edges of rollups`,
    })),

  'tiers-disagree': ({ inquiry, history }) =>
    history.disputed.map((span) => ({
      ...span,
      text: `the rollups and the minutes disagree ${during(inquiry, span)} (sluice verify)`,
    })),
};

/** What is the same for every device that it concerns, so that a group says it only once. */
const CIRCUMSTANCES: Checks = {
  settings: ({ inquiry: { state, range } }) =>
    state.misfits.length > 0
      ? [{ ...range, text: 'the settings do not fit what is stored (sluice migrate)' }]
      : [],

  'earlier-meaning': ({ inquiry }) => {
    const { meaningFrom } = inquiry.state;
    if (meaningFrom <= inquiry.range.from) return [];
    const text = `the rollups before ${inquiry.time(meaningFrom)} were made under earlier settings, and may mean something else`;
    return [{ from: inquiry.range.from, to: meaningFrom, text }];
  },

  'no-journal': ({ inquiry: { state, range } }) =>
    state.journalRisk === undefined ? [] : [{ ...range, text: state.journalRisk }],

  job: ({ inquiry, history }) =>
    inquiry.jobs.flatMap((job) => {
      const { touched } = job;
      if (!touched || touched.deviceIds?.includes(history.series.deviceId) === false) return [];
      const text = `${describeJob(job)}, so old and new readings may mix ${during(inquiry, touched)}`;
      return { from: touched.from, to: touched.to, text };
    }),
};

function describeJob({ id, state, pointsStored }: UnsettledJob): string {
  const how =
    state === 'cancelled'
      ? `was cancelled after ${counted(pointsStored, 'point')}`
      : 'is unfinished';
  return `the job ${quote(id)} ${how}`;
}

export const isEvent = ({ kind }: Warning): boolean => kind in EVENTS;
export const isCircumstance = ({ kind }: Warning): boolean => kind in CIRCUMSTANCES;
const ALL_CHECKS = Object.entries({ ...CIRCUMSTANCES, ...EVENTS, ...COMPLETENESS });

/** Runs every check on one series, and keeps what bears on the range. */
export function doubtsIn(evidence: Evidence): Doubt[] {
  const { series } = evidence.history;
  const { range, layout } = evidence.inquiry;
  // Where a layout has several fields, a sentence begins with the one that it is about.
  const textOf = ({ field, text }: Finding): string =>
    field !== undefined && layout.fields.length > 1
      ? `${layout.fields[field].name}: ${text}`
      : text;
  return ALL_CHECKS.flatMap(([kind, check]) =>
    check(evidence)
      .filter((finding) => overlaps(finding, range))
      .map((finding) => ({ ...finding, text: textOf(finding), kind, series })),
  );
}

/** Whether a doubt concerns the row that is about some spans. */
export function concerns(doubt: Doubt, spans: readonly Range[]): boolean {
  const held = spans.filter((span) => overlaps(span, doubt)).map((span) => overlap(span, doubt));
  if (!doubt.onlyWhereCut) return held.length > 0;
  return held.length > 0 && sumOf(held.map(lengthOf)) < lengthOf(doubt);
}

/** The warnings of the row that is about some spans. They stay few however many the doubts are. */
export function warningsFor(doubts: readonly Doubt[], spans: readonly Range[]): Warning[] {
  const own = doubts.filter((doubt) => concerns(doubt, spans));
  return [...groupedBy(own, ({ kind }) => kind)].flatMap(([kind, alike]) => {
    const told = alike.slice(0, TOLD_PER_KIND).map(({ text }) => ({ kind, text }));
    if (alike.length <= TOLD_PER_KIND) return told;
    const sum = sumOf(alike.map(({ amount = NaN }) => amount));
    const inAll =
      Number.isNaN(sum) || kind === 'passed-over' ? '' : `, making ${amountOf(sum)} in all`;
    return [
      ...told,
      { kind, text: `${grouped(alike.length - TOLD_PER_KIND)} more like that${inAll}` },
    ];
  });
}

/** The warning of use that no account holds, since no invoice will then have it. */
export function unheldWarning(inquiry: Inquiry, spans: readonly Range[]): Warning {
  return {
    kind: 'no-account',
    text: `no account holds its use ${during(inquiry, extentOf(spans))}`,
  };
}

/** Whether a warning about a whole answer puts its totals in doubt. A `note` only informs. */
export const isDoubt = ({ kind }: Warning): boolean => kind !== 'note';

/** The warnings about a whole answer that come of its jobs, or of not being able to read them. */
export function jobWarnings(jobs: readonly UnsettledJob[] | Error): Warning[] {
  if (jobs instanceof Error) {
    const text = `The jobs could not be read, so one may be unfinished: ${jobs.message}`;
    return [{ kind: 'job', text }];
  }
  // An unfinished job may yet write anywhere, whatever it has touched so far.
  return jobs
    .filter(({ state, touched }) => state !== 'cancelled' || !touched)
    .map((job) => ({
      // Nothing tells when the readings of a cancelled job with no known range have been sent again.
      kind: job.state === 'cancelled' ? 'note' : 'job',
      text: `Totals may mix old and new readings, as ${describeJob(job)} (sluice jobs)`,
    }));
}
