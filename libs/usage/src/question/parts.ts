import { grouped, UsageError } from '#common';
import { MINUTES_PER_DAY, MS_PER_MINUTE, parseBoundary, Windows, type Zone } from '#readings';
import type { Range } from '#storage';
import { edgesIn, overlap, widened } from '../read/range';
import { greatestCommonDivisor } from './bands';
import type { Question } from './query';

/** One series is read in at most this many steps, which are over three years of quarter hours. */
const MOST_STEPS = 120_000;

/** The time that one row is about: a period, or the minutes of one band within a period. */
export interface Part {
  readonly period: Range;
  readonly band: string | undefined;
  readonly spans: readonly Range[];
  /** The starts of the windows that it touches, among which its peak is sought. */
  readonly peakStarts: readonly number[];
}

/** How a question divides its range. */
export interface Division {
  /** In order of time, and then of band. Every minute of the range is in one of them. */
  readonly parts: readonly Part[];
  /** The longest step of the local clock that gives the edges of the periods, bands and peaks. */
  readonly stepMinutes: number;
  /** Those steps' edges in the range, and the parts' own. They are in no order. */
  readonly edges: readonly number[];
  readonly peakWindows: Windows | undefined;
}

export function divide(question: Question, zone: Zone | undefined): Division {
  const { range, every, peak, bands, nameOf } = question;
  const checkLength = (step: number): void => {
    if ((range.to - range.from) / step <= MOST_STEPS) return;
    throw new UsageError(
      `The range would be read in over ${grouped(MOST_STEPS)} steps. Give a later ${nameOf('from')}, or an earlier ${nameOf('to')}`,
    );
  };
  const lengths = [every, peak].filter((length) => typeof length === 'number');
  let stepMinutes = lengths.reduce(greatestCommonDivisor, MINUTES_PER_DAY);
  checkLength(bands ? Math.min(stepMinutes, 60) : stepMinutes);

  const peakWindows = peak ? new Windows(peak, zone) : undefined;
  const partOf = (period: Range, spans: Range[], band?: string): Part => {
    const starts =
      peakWindows && spans.flatMap((span) => edgesIn(peakWindows, widened(span, peakWindows)));
    return { period, band, spans, peakStarts: [...new Set(starts)] };
  };
  const parts = periodsOf(question, zone).flatMap((period) => {
    if (!bands) return partOf(period, [period]);
    const spans = [...bands.spansIn(period)];
    for (const { from } of spans.slice(1)) {
      const local = from + (zone?.offsetAt(from) ?? 0);
      stepMinutes = greatestCommonDivisor(stepMinutes, Math.abs(local));
    }
    return bands.names.flatMap((name) => {
      const own = spans.filter(({ band }) => band === name);
      return own.length > 0 ? partOf(period, own, name) : [];
    });
  });
  checkLength(stepMinutes);
  const starts = parts.flatMap(({ spans }) => spans.map(({ from }) => from));
  const steps = edgesIn(new Windows(stepMinutes, zone), range);
  return { parts, stepMinutes, edges: [...steps, ...starts, range.to], peakWindows };
}

function periodsOf({ range, every }: Question, zone: Zone | undefined): Range[] {
  if (every === undefined) return [range];
  const edges =
    every === 'month' ? monthEdges(range, zone) : edgesIn(new Windows(every, zone), range);
  const starts = [range.from, ...edges.filter((edge) => edge > range.from)];
  return starts.map((from, at) => overlap({ from, to: starts.at(at + 1) ?? Infinity }, range));
}

/** A month starts on the local day on which the range does, or on a shorter month's last day. */
function monthEdges({ from, to }: Range, zone: Zone | undefined): number[] {
  const first = new Date((from + (zone?.offsetAt(from) ?? 0)) * MS_PER_MINUTE);
  const edges: number[] = [];
  for (let month = first.getUTCMonth() + 1; ; month++) {
    const sameDay = Date.UTC(first.getUTCFullYear(), month, first.getUTCDate());
    const lastDay = Date.UTC(first.getUTCFullYear(), month + 1, 0);
    const date = new Date(Math.min(sameDay, lastDay)).toISOString().slice(0, 10);
    const edge = parseBoundary(date, zone);
    if (edge >= to) return edges;
    edges.push(edge);
  }
}
