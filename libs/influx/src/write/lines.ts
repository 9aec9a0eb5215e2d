import {
  fromRowValue,
  type Journal,
  nanosecondsOf,
  NS_PER_SECOND,
  quoteText,
  type Resolution,
} from '#readings';
import type { Slice } from '#storage';
import { TextBuffer } from './text-buffer';

export interface Lines {
  /**
   * Line protocol, with times in seconds, or for the journal in nanoseconds. Use it at once, since
   * the next call of any encoder overwrites it.
   */
  readonly bytes: Buffer;
  readonly count: number;
}

const [SPACE, INT_SUFFIX, NEWLINE] = [' ', 'i', '\n'].map((text) => Buffer.from(text));

const buffer = new TextBuffer();

export const escapeMeasurement = (name: string): string => name.replace(/[, ]/g, '\\$&');

/** Makes the function that encodes one resolution's rows. A row with no value gives no line. */
export function lineEncoder(resolution: Resolution | Journal): (slices: readonly Slice[]) => Lines {
  const { measurement, columns } = resolution;
  const journal = 'mode' in resolution ? resolution : undefined;
  const start = Buffer.from(`${escapeMeasurement(measurement)},`);
  const keys = columns.map(({ name }) => `${name.replace(/[,=" ]/g, '\\$&')}=`);
  const firstKeys = keys.map((key) => Buffer.from(` ${key}`));
  const laterKeys = keys.map((key) => Buffer.from(`,${key}`));
  const width = columns.length;

  return (slices) => {
    let count = 0;
    for (const { run, from, to } of slices) {
      const { minutes, values } = run;
      // The measurement and the tags are encoded for a slice's first line, and copied for the rest.
      const seriesFrom = buffer.length;
      let seriesTo = 0;
      for (let row = from; row < to; row++) {
        let begun = false;
        for (let column = 0; column < width; column++) {
          const value = values[row * width + column];
          if (Number.isNaN(value)) continue;
          if (seriesTo === 0) {
            buffer.addBytes(start);
            buffer.addText(run.series.key);
            seriesTo = buffer.length;
          } else if (!begun) {
            buffer.repeat(seriesFrom, seriesTo);
          }
          buffer.addBytes(begun ? laterKeys[column] : firstKeys[column]);
          const { int, type } = columns[column];
          if (typeof value === 'string') buffer.addText(quoteText(value));
          else if (type === undefined) buffer.addNumber(value);
          else buffer.addText(String(fromRowValue(columns[column], value)));
          if (int) buffer.addBytes(INT_SUFFIX);
          begun = true;
        }
        if (!begun) continue;
        buffer.addBytes(SPACE);
        if (journal) addExactTime(minutes[row], nanosecondsOf(journal, run, row));
        else buffer.addDigits(minutes[row] * 60);
        buffer.addBytes(NEWLINE);
        count++;
      }
    }
    return { bytes: buffer.take(), count };
  };
}

/** A time in nanoseconds overflows a number, so its seconds and its fraction are written apart. */
function addExactTime(minute: number, nanoseconds: number): void {
  const seconds = Math.floor(nanoseconds / NS_PER_SECOND);
  buffer.addDigits(minute * 60 + seconds);
  buffer.addDigits(nanoseconds - seconds * NS_PER_SECOND, 9);
}
