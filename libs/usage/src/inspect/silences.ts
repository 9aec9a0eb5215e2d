import { MINUTES_PER_DAY, numberAt, readsZero } from '#readings';
import { bookedAt } from '#registers';
import type { Range } from '#storage';
import { quantileOf } from '../read/rows';
import type { Excerpt, History, RegisterReading, Reading } from './history';
import type { Inquiry } from './inquiry';

/** Two readings that are over this many intervals apart have lost one between them. */
const SILENT_INTERVALS = 1.5;
/** A last step that is at least this long is worth a warning while its closing reading is lacking. */
const LONG_STEP_MINUTES = 60;

/** A time in which a register was not read. Its whole rise is booked in the last minute of it. */
export interface Silence extends Range {
  readonly field: number;
  /** What the register read as it began. */
  readonly level: number;
  /** It is NaN if a reading has expired, or if the silence has not ended. */
  readonly rise: number;
  /** No reading has ended it yet, so `to` is the present. */
  readonly isOpen: boolean;
  /** The register rose by no more than in a step beside it, as a solar meter's does at night. */
  readonly isIdle: boolean;
}

/** A register's reading in a minute or a rollup, if it holds one. */
export function registerReadingOf(
  { layout }: Inquiry,
  field: number,
  reading: Reading,
): RegisterReading | undefined {
  const value = numberAt(reading.row, field);
  if (Number.isNaN(value)) return undefined;
  if (reading.isRollup) return { closes: reading.to, level: NaN, booked: value };
  if (value === 0 && !readsZero(layout.fields[field])) return undefined;
  return { closes: bookedAt(layout, reading.from) + 1, level: value, booked: NaN };
}

/** A register's readings in an excerpt, with the nearest one on each side. */
export function registerReadingsOf(
  inquiry: Inquiry,
  field: number,
  excerpt: Excerpt,
): RegisterReading[] {
  const [before, after] = [excerpt.before[field], excerpt.after[field]];
  const own = excerpt.readings.filter(
    ({ from }) => (from >= excerpt.from || !before) && (from < excerpt.to || !after),
  );
  const readings = own.map((reading) => registerReadingOf(inquiry, field, reading));
  return [before, ...readings, after].filter((one) => one !== undefined);
}

/** Finds the silences of a series' registers in the days that were read in full. */
export function silencesOf(history: History, interval: number): Silence[] {
  const { inquiry } = history;
  const found = new Map<string, Silence>();
  for (const { field } of inquiry.registers) {
    for (const excerpt of history.excerpts) {
      const readings = registerReadingsOf(inquiry, field, excerpt);
      // A register may be sent less often than the other fields, and a rollup may be longer still.
      const spacings = readings.slice(1).map(({ closes }, at) => closes - readings[at].closes);
      const usual = Math.max(
        history.fieldIntervals[field] ?? interval,
        spacings.length > 3 ? (quantileOf(spacings, 0.5) ?? 0) : 0,
      );
      for (const silence of silencesAmong(inquiry, field, readings, usual, !excerpt.after[field])) {
        found.set(`${field} ${silence.from}`, silence);
      }
    }
  }
  return [...found.values()];
}

function* silencesAmong(
  inquiry: Inquiry,
  field: number,
  readings: readonly RegisterReading[],
  interval: number,
  isLast: boolean,
): Generator<Silence> {
  const { range, settled, layout } = inquiry;
  const stepTo = (at: number): number => {
    if (at < 1 || at >= readings.length) return NaN;
    // A rollup that books nothing may have lost the rise, when the reading before it had expired.
    return Number.isNaN(readings[at].level)
      ? readings[at].booked || NaN
      : readings[at].level - readings[at - 1].level;
  };
  for (let at = 1; at < readings.length; at++) {
    const [from, to] = [readings[at - 1].closes, readings[at].closes];
    const tier = Number.isNaN(readings[at - 1].level) ? inquiry.finestKept(from - 1) : 0;
    const grain = layout.resolutions[tier].minutes;
    // A clock that wobbles can leave one minute empty.
    if (to - from <= Math.max(SILENT_INTERVALS * Math.max(interval, grain), 2)) continue;
    const rise = stepTo(at);
    const beside = Math.max(Math.abs(stepTo(at - 1)) || 0, Math.abs(stepTo(at + 1)) || 0);
    // Rollups do not show the readings, so they can vouch only for a silence as short as a night.
    const isKnown = !Number.isNaN(readings[at].level) || to - from < MINUTES_PER_DAY;
    const isIdle = isKnown && (readings[at].booked === 0 || Math.abs(rise) <= beside * (1 + 1e-6));
    yield { field, from, to, level: readings[at - 1].level, rise, isOpen: false, isIdle };
  }
  const from = readings.at(-1)?.closes;
  if (!isLast || from === undefined) return;
  const unbooked = Math.min(range.to, settled) - from;
  if (unbooked > interval || (unbooked === interval && interval >= LONG_STEP_MINUTES)) {
    yield { field, from, to: settled, level: NaN, rise: NaN, isOpen: true, isIdle: false };
  }
}
