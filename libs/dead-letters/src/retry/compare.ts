import { type Layout, lowerBound, MS_PER_MINUTE, type Rows, type Run, tagsOf } from '#readings';
import type { DeadLetter } from '../letter';

/** Knows, for each value in any dead letter, when the latest letter that has it was published. */
export class LatestPublishTimes {
  private readonly bySeries = new Map<string, Map<number, number>>();

  constructor(private readonly width: number) {}

  note({ series, minutes, values }: Run, publishTimeMs: number): void {
    const times = this.bySeries.get(series.key) ?? new Map<number, number>();
    this.bySeries.set(series.key, times);
    values.forEach((value, at) => {
      const slot = minutes[Math.floor(at / this.width)] * this.width + (at % this.width);
      if (Number.isNaN(value) || (times.get(slot) ?? 0) > publishTimeMs) return;
      times.set(slot, publishTimeMs);
    });
  }

  timeOf(key: string, minute: number, field: number): number {
    return this.bySeries.get(key)?.get(minute * this.width + field) ?? 0;
  }
}

/** A dead letter's value that is not sent, although it is not the stored one. */
export interface Withheld {
  readonly messageId: string;
  readonly series: string;
  readonly time: string;
  readonly field: string;
  readonly value: number;
  /** Null if nothing is stored, and a later dead letter has the value to send. */
  readonly stored: number | null;
}

interface Comparison {
  /** What to send, in Sluice's own form. Undefined if there is nothing. */
  readonly body: object | undefined;
  readonly sent: number;
  readonly alreadyStored: number;
  readonly withheld: Withheld[];
}

interface CompareOptions {
  readonly layout: Layout;
  readonly latest: LatestPublishTimes;
  readonly letter: DeadLetter;
  readonly overwrite: boolean;
  /** Stored values are sent as they are, which changes no minute and makes the worker roll up. */
  readonly rollUpAgain: boolean;
}

/** Decides, value by value, what a retry sends of one piece of a dead letter. */
export function compare(
  { series, minutes, values }: Run,
  stored: Rows,
  options: CompareOptions,
): Comparison {
  const { fields, deviceTag } = options.layout;
  const readings: object[] = [];
  const withheld: Withheld[] = [];
  let sent = 0;
  let alreadyStored = 0;
  minutes.forEach((minute, row) => {
    const time = new Date(minute * MS_PER_MINUTE).toISOString();
    const storedRow = lowerBound(stored.minutes, minute);
    const hasRow = stored.minutes[storedRow] === minute;
    const sending: [string, number][] = [];
    fields.forEach(({ name }, field) => {
      const value = values[row * fields.length + field];
      if (Number.isNaN(value)) return;
      const there = hasRow ? stored.values[storedRow * fields.length + field] : NaN;
      const missing = Number.isNaN(there);
      const isLatest =
        options.latest.timeOf(series.key, minute, field) <= options.letter.publishTimeMs;
      if (there === value) alreadyStored++;
      else if (isLatest && (missing || options.overwrite)) {
        sent++;
        sending.push([name, value]);
        return;
      } else {
        withheld.push({
          messageId: options.letter.messageId,
          series: series.key,
          time,
          field: name,
          value,
          stored: missing ? null : there,
        });
      }
      // When overwriting, the later letter's value must be the only one on its way.
      if (options.rollUpAgain && !missing && (isLatest || !options.overwrite))
        sending.push([name, there]);
    });
    if (sending.length > 0) readings.push({ ...Object.fromEntries(sending), timestamp: time });
  });
  const tags = Object.entries(tagsOf(series.key)).filter(([key]) => key !== deviceTag);
  const body = { deviceId: series.deviceId, tags: Object.fromEntries(tags), readings };
  return { body: readings.length > 0 ? body : undefined, sent, alreadyStored, withheld };
}
