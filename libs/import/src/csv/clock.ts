import {
  closingInstantsOf,
  instantsOf,
  markedInstantsOf,
  MINUTES_PER_DAY,
  MS_PER_MINUTE,
  quote,
  type WrittenTime,
} from '#readings';
import { AmbiguityError } from '../files/input-file';
import { type ImportOptions, marksOf } from '../files/options';
import { RowOrder } from './repeated-hour';

const ZONE_IN_HEADER =
  /(?:(?<![a-z])utc|(?<![a-z])gmt|U(?:TC|tc)|GMT)(?![a-z])(?:\s*([+−-])\s*(\d\d?)(?::?(\d\d))?)?/;

/** Turns the times that a file writes into instants, by its header, its zone and its order of rows. */
export class RowClock {
  private readonly orders = new Map<string, RowOrder>();
  private readonly headerZone: RegExpExecArray | null;
  /** The time of the latest row that lay in an hour which the clocks skip. */
  private skippedWallMs = -Infinity;

  constructor(
    private readonly options: ImportOptions,
    header: string,
  ) {
    this.headerZone = /local/i.test(header) ? null : ZONE_IN_HEADER.exec(header);
  }

  /**
   * A header that says UTC is believed. GMT and UTC+1 often stand for a zone that has summer time,
   * so those must agree with `TIME_ZONE`.
   */
  withOffsetOfHeader(time: WrittenTime): WrittenTime {
    if (!this.headerZone || time.offsetMs !== undefined) return time;
    const [said, sign, hours = 0, minutes = 0] = this.headerZone;
    const offsetMs = (sign === '+' ? 1 : -1) * (+hours * 60 + +minutes) * MS_PER_MINUTE;
    const { zone } = this.options;
    if (!zone || /^utc$/i.test(said) || instantsOf(time, zone).includes(time.wallMs - offsetMs)) {
      return { wallMs: time.wallMs, offsetMs };
    }
    throw new AmbiguityError(
      `the header says ${said}, but TIME_ZONE is ${zone.name}, which has another offset at this time; unset TIME_ZONE if the header is right, or else take ${said} out of it`,
    );
  }

  /** What a time can mean, after the order of its series' rows has settled what it can. */
  instantsOf(series: string, time: WrittenTime): readonly number[] {
    const { options } = this;
    const marks = marksOf(options);
    const instants = markedInstantsOf(time, options.zone, marks);
    if (marks === 'end' && instantsOf(time, options.zone).length === 0) {
      this.skippedWallMs = time.wallMs;
    }
    if (options.repeatedHour !== 'in-order') return instants;
    const order = this.orders.get(series) ?? new RowOrder();
    this.orders.set(series, order);
    // Where times close their intervals, a file may end both of the repeated hours at 03:00.
    const closing =
      marks === 'end' && order.follows(time.wallMs) ? closingInstantsOf(time, options.zone) : [];
    return order.pick(time.wallMs, closing.length > 1 ? closing : instants);
  }

  /** Where times close their intervals, a file that lists the skipped hour may list it up to 03:00. */
  isSkipped(time: WrittenTime): boolean {
    const { zone } = this.options;
    if (!zone) return false;
    const isNear = Math.abs(time.wallMs - this.skippedWallMs) <= 60 * MS_PER_MINUTE;
    return (
      instantsOf(time, zone).length === 0 || (isNear && closingInstantsOf(time, zone).length === 0)
    );
  }

  /** Gives the one of a row's possible instants that it means. */
  choose(text: string, { wallMs }: WrittenTime, instants: readonly number[]): number {
    if (instants.length === 1) return instants[0];
    const { zone, repeatedHour } = this.options;
    if (zone && instants.length === 0) {
      // A time that the clocks skip is read on the clock that ran until then, so 02:00 is 03:00.
      const dayBefore = Math.floor(wallMs / MS_PER_MINUTE) - MINUTES_PER_DAY;
      return wallMs - zone.offsetAt(dayBefore) * MS_PER_MINUTE;
    }
    if (zone && repeatedHour) return instants[Number(repeatedHour === 'second')];
    const problem = zone
      ? `occurs twice in ${zone.name}, when the clocks go back; give --repeated-hour in-order if the file has both hours, or else first or second`
      : 'has no offset; set TIME_ZONE to the zone that the file was written in, such as Europe/Paris or UTC';
    throw new AmbiguityError(`${quote(text)} ${problem}`);
  }
}
