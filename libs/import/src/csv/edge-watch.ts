import { MINUTES_PER_DAY, MS_PER_MINUTE, quote, type WrittenTime, type Zone } from '#readings';
import type { InputFile } from '../files/input-file';
import { DAY_MS } from '../files/message';
import { marksOf } from '../files/options';

const LONGEST_INTERVAL_MINUTES = 60;
const SAYS_END =
  /(?<!\p{L})(end|ends|ended|ending|end(time|date|zeit)|(period|interval+)ende?|ende|eind|fin|until|bis)(?!\p{L})/iu;
const REMEDY =
  'so its times may close their intervals, and the midnight row belong to the day before; give --timestamp-marks end if so, or else start';

interface Stamp {
  readonly line: number;
  readonly ms: number;
  readonly time: WrittenTime;
}

/** Watches a file's times for signs that they mark the other edge of their intervals. */
export class EdgeWatch {
  private earliest: Stamp | undefined;
  private latest: Stamp | undefined;
  private onlyMidnights = true;

  see(line: number, time: WrittenTime, ms: number): void {
    if (ms < (this.earliest?.ms ?? Infinity)) this.earliest = { line, ms, time };
    if (ms > (this.latest?.ms ?? -Infinity)) this.latest = { line, ms, time };
    this.onlyMidnights &&= time.wallMs % DAY_MS === 0;
  }

  /** `header` is that of the file's times. */
  finish(file: InputFile, header: string): void {
    const { earliest, latest } = this;
    const { options } = file;
    if (!earliest || !latest || options.timestampMarks !== undefined) return;
    const span = `line ${earliest.line} to line ${latest.line}`;
    if (marksOf(options) === 'end') {
      if (!this.onlyMidnights) return;
      file.note(
        span,
        'every time is a date or a midnight, so each row closes the day before; if a row is for the day that it names, give --timestamp-marks start',
      );
    } else if (SAYS_END.test(header.replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2'))) {
      file.note(quote(header), `the header of the times speaks of an end, ${REMEDY}`);
    } else if (runsToMidnight(earliest, latest, options.zone)) {
      file.note(span, `the file runs from just after one midnight up to another, ${REMEDY}`);
    }
  }
}

/** A file in UTC may cover local days, so both the written clock and the zone's are tried. */
function runsToMidnight(earliest: Stamp, latest: Stamp, zone: Zone | undefined): boolean {
  const written = ({ time }: Stamp): number => Math.floor(time.wallMs / MS_PER_MINUTE);
  const local = ({ ms }: Stamp): number => {
    const minute = Math.floor(ms / MS_PER_MINUTE);
    return minute + (zone?.offsetAt(minute) ?? 0);
  };
  return [written, local].some((minuteOf) => {
    const first = minuteOf(earliest) % MINUTES_PER_DAY;
    return (
      first > 0 && first <= LONGEST_INTERVAL_MINUTES && minuteOf(latest) % MINUTES_PER_DAY === 0
    );
  });
}
