import { type JournalPoints, noJournalPoints } from '#readings';
import type { Span } from '#storage';
import type { Point } from './memory-database';

/** The journal's points, by series key, minute and nanoseconds. One that is written again merges by field. */
export class MemoryJournal {
  readonly series = new Map<string, Map<number, Map<number, readonly number[]>>>();

  put({ key, minute, values }: Point, nanoseconds: number): void {
    const minutes = this.series.get(key) ?? new Map<number, Map<number, readonly number[]>>();
    const points = minutes.get(minute) ?? new Map<number, readonly number[]>();
    const old = points.get(nanoseconds);
    points.set(
      nanoseconds,
      values.map((value, field) => (old && Number.isNaN(value) ? old[field] : value)),
    );
    this.series.set(key, minutes.set(minute, points));
  }

  points({ series, from, to }: Span): JournalPoints {
    const minutes = [...(this.series.get(series.key) ?? [])].filter(
      ([at]) => at >= from && at < to,
    );
    const answer = noJournalPoints();
    for (const [minute, points] of minutes.sort(([a], [b]) => a - b)) {
      for (const [nanoseconds, values] of [...points].sort(([a], [b]) => a - b)) {
        answer.minutes.push(minute);
        answer.nanoseconds.push(nanoseconds);
        answer.values.push(...values);
      }
    }
    return answer;
  }
}
