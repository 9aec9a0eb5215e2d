import {
  type Field,
  foldMinute,
  fromRowValue,
  type Layout,
  lowerBound,
  type Run,
  tagsOf,
  type Value,
  versionOf,
} from '#readings';
import type { DeadLetter } from '../letter';
import type { Stored } from './stored';

/** A slot is in epoch minutes, with an inexact fraction where the journal's slots are seconds. */
const secondsOf = (slot: number): number => Math.round(slot * 60);
const timeOf = (slot: number): string => new Date(secondsOf(slot) * 1000).toISOString();

/** Knows, for each value in any dead letter, when the latest letter that has it was published. */
export class LatestPublishTimes {
  private readonly bySeries = new Map<string, Map<number, number>>();

  constructor(private readonly width: number) {}

  note({ series, minutes, values }: Run, publishTimeMs: number): void {
    const times = this.bySeries.get(series.key) ?? new Map<number, number>();
    this.bySeries.set(series.key, times);
    values.forEach((value, at) => {
      const slot = secondsOf(minutes[Math.floor(at / this.width)]) * this.width + (at % this.width);
      if (Number.isNaN(value) || (times.get(slot) ?? 0) > publishTimeMs) return;
      times.set(slot, publishTimeMs);
    });
  }

  timeOf(key: string, slot: number, field: number): number {
    return this.bySeries.get(key)?.get(secondsOf(slot) * this.width + field) ?? 0;
  }
}

/** A dead letter's value that is not sent, although it is not the stored one. */
export interface Withheld {
  readonly messageId: string;
  readonly series: string;
  readonly time: string;
  readonly field: string;
  readonly value: Value | null;
  /** Null if nothing is stored, and a later dead letter has the value to send. */
  readonly stored: Value | null;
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

/** What InfluxDB holds in the place of one of a letter's values. */
interface Counterpart {
  readonly slot: number;
  /** NaN if there is none. */
  readonly value: number;
  /** The letter says the same. */
  readonly agrees: boolean;
  /** It is -1 with no value, and undefined for a value that is not from the journal. */
  readonly version: number | undefined;
}

/** This is the slot in the journal, unless the journal has nothing of that field in the whole minute. */
function counterpartOf(
  piece: Run,
  row: number,
  field: number,
  { minutes, journal }: Stored,
  { fields }: Layout,
): Counterpart {
  const width = fields.length;
  const slot = piece.minutes[row];
  const minute = Math.floor(slot);
  let inJournal = false;
  for (let at = lowerBound(journal.minutes, minute); journal.minutes[at] < minute + 1; at++) {
    const value = journal.values[2 * width * at + field];
    if (Number.isNaN(value)) continue;
    inJournal = true;
    if (secondsOf(journal.minutes[at]) !== secondsOf(slot)) continue;
    const version = journal.values[2 * width * at + width + field];
    return { slot, value, agrees: value === piece.values[row * width + field], version };
  }
  const at = lowerBound(minutes.minutes, minute);
  const value =
    !inJournal && minutes.minutes[at] === minute ? minutes.values[at * width + field] : NaN;
  if (Number.isNaN(value)) return { slot, value, agrees: false, version: -1 };
  const [from, to] = [minute, minute + 1].map((edge) => lowerBound(piece.minutes, edge) * width);
  const agrees = value === foldMinute(fields[field], piece.values, from + field, to, width);
  return { slot: minute, value, agrees, version: undefined };
}

interface Verdict {
  readonly kind: 'sent' | 'alreadyStored' | 'withheld';
  /** Sending the stored value again could not undo another letter's value. */
  readonly mayRepeat: boolean;
}

/** `latestMs` is the publish time of the latest letter that has a value in this place. */
function verdictOf(
  there: Counterpart,
  latestMs: number,
  { layout: { journal }, letter, overwrite }: CompareOptions,
): Verdict {
  const isLatest = latestMs <= letter.publishTimeMs;
  if (!journal || overwrite || there.version === undefined) {
    // The later write wins, so a value is sent only where it is known to be the right one.
    const mayRepeat = isLatest || !overwrite;
    if (there.agrees) return { kind: 'alreadyStored', mayRepeat };
    const wins = isLatest && (overwrite || Number.isNaN(there.value));
    return { kind: wins ? 'sent' : 'withheld', mayRepeat };
  }
  // The journal puts each version in its place, except that the later write wins a tie.
  const versionAt = (ms: number): number => versionOf(there.slot, journal.slotSeconds, ms);
  const version = versionAt(letter.publishTimeMs);
  if (there.agrees && there.version >= version) return { kind: 'alreadyStored', mayRepeat: true };
  if (there.version === version) return { kind: 'withheld', mayRepeat: true };
  const ties = !isLatest && versionAt(latestMs) === version;
  return { kind: ties ? 'withheld' : 'sent', mayRepeat: false };
}

/** Decides, value by value, what a retry sends of one piece of a dead letter. */
export function compare(piece: Run, stored: Stored, options: CompareOptions): Comparison {
  const { layout, latest, letter, rollUpAgain } = options;
  const { series, minutes, values } = piece;
  const { fields, deviceTag } = layout;
  const sending = new Map<number, Map<string, Value | null>>();
  // A required field that is not to be sent goes as a gap, or the worker would refuse the reading.
  const gaps = fields.filter(({ required }) => required).map(({ name }) => [name, null] as const);
  const send = (slot: number, field: Field, value: number): void => {
    const reading = sending.get(slot) ?? new Map<string, Value | null>(gaps);
    sending.set(slot, reading.set(field.name, fromRowValue(field, value)));
  };
  const withheld: Withheld[] = [];
  const counts = { sent: 0, alreadyStored: 0 };
  minutes.forEach((slot, row) => {
    fields.forEach((column, field) => {
      const value = values[row * fields.length + field];
      if (Number.isNaN(value)) return;
      const there = counterpartOf(piece, row, field, stored, layout);
      const missing = Number.isNaN(there.value);
      const { kind, mayRepeat } = verdictOf(there, latest.timeOf(series.key, slot, field), options);
      if (kind === 'withheld') {
        const place = { messageId: letter.messageId, series: series.key, time: timeOf(slot) };
        withheld.push({
          ...place,
          field: column.name,
          value: fromRowValue(column, value),
          stored: fromRowValue(column, there.value),
        });
      } else counts[kind]++;
      if (kind === 'sent') send(slot, column, value);
      else if (rollUpAgain && mayRepeat && !missing) send(there.slot, column, there.value);
    });
  });
  const readings = [...sending].map(([slot, sent]) => ({
    ...Object.fromEntries(sent),
    timestamp: timeOf(slot),
  }));
  const tags = Object.entries(tagsOf(series.key)).filter(([key]) => key !== deviceTag);
  const body = { deviceId: series.deviceId, tags: Object.fromEntries(tags), readings };
  return { body: readings.length > 0 ? body : undefined, ...counts, withheld };
}
