import { type Journal, type Resolution, versionOf } from '#readings';
import type { Slice } from '#storage';

export interface Lines {
  /** Line protocol, with times in seconds, or for the journal in nanoseconds. */
  readonly text: string;
  readonly count: number;
}

/** How many line endings are cached. It is a power of two, and more than the minutes in a day. */
const ENDINGS_KEPT = 2048;

export const escapeMeasurement = (name: string): string => name.replace(/[, ]/g, '\\$&');

/** Makes the function that encodes one resolution's rows. A row with no value gives no line. */
export function lineEncoder(resolution: Resolution | Journal): (slices: readonly Slice[]) => Lines {
  const { measurement, columns } = resolution;
  const slotSeconds = 'slotSeconds' in resolution ? resolution.slotSeconds : undefined;
  const start = `${escapeMeasurement(measurement)},`;
  const keys = columns.map(({ name }) => `${name.replace(/[,=" ]/g, '\\$&')}=`);
  const firstKeys = keys.map((key) => ` ${key}`);
  const laterKeys = keys.map((key) => `,${key}`);
  const ints = columns.map(({ int }) => int);
  const width = columns.length;

  // V8 pays for every concatenation when it flattens a string, so repeated pieces are cached.
  const endings = new Array<string>(ENDINGS_KEPT).fill('');
  const endingMinutes = new Array<number>(ENDINGS_KEPT).fill(NaN);
  const endingOf = (minute: number): string => {
    const slot = minute & (ENDINGS_KEPT - 1);
    if (endingMinutes[slot] !== minute) {
      endingMinutes[slot] = minute;
      endings[slot] = ` ${minute * 60}\n`;
    }
    return endings[slot];
  };

  return (slices) => {
    let text = '';
    let count = 0;
    for (const { run, from, to } of slices) {
      const { minutes, values } = run;
      const prefix = start + run.series.key;
      const usualStart = prefix + firstKeys[0];
      for (let row = from; row < to; row++) {
        let begun = false;
        for (let column = 0; column < width; column++) {
          const value = values[row * width + column];
          if (Number.isNaN(value)) continue;
          if (begun) text += laterKeys[column];
          else text += column === 0 ? usualStart : prefix + firstKeys[column];
          text += String(value);
          if (ints[column]) text += 'i';
          begun = true;
        }
        if (!begun) continue;
        text += slotSeconds
          ? versionedEnding(minutes[row], slotSeconds, run.publishedAtMs)
          : endingOf(minutes[row]);
        count++;
      }
    }
    return { text, count };
  };
}

/** A time in nanoseconds overflows a number, so its seconds and its fraction are written apart. */
function versionedEnding(slot: number, slotSeconds: number, publishedAtMs = 0): string {
  const version = versionOf(slot, slotSeconds, publishedAtMs);
  const seconds = Math.floor(version / 1e9);
  return ` ${Math.round(slot * 60) + seconds}${String((version - seconds * 1e9) | 0).padStart(9, '0')}\n`;
}
