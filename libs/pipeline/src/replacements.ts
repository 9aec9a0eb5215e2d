import { hash32 } from '#common';
import type { Layout, Run } from '#readings';
import type { Cautions } from './cautions';

/** A power of two. The table takes 1.5 MiB, however many meters there are. */
const ENTRIES = 2 ** 16;
/** An entry is a fingerprint of its series and minute, the value, and the reading's instant. */
const ENTRY_WIDTH = 3;

/**
 * Notices a live reading that replaces another in its minute. It cannot ask the rollup cache, which
 * keeps no instants and is empty beside another writer. So recent values are kept in a hash table
 * where each pushes out whatever had its place, and in a large fleet it sees only a share of them.
 */
export class ReplacementWatch {
  private readonly table = new Float64Array(ENTRIES * ENTRY_WIDTH);

  constructor(
    private readonly layout: Layout,
    private readonly cautions: Pick<Cautions, 'note'>,
  ) {}

  see({ series, minutes, values, timesMs }: Run & { timesMs?: readonly number[] }): void {
    const { table } = this;
    const { fields, journal } = this.layout;
    for (let row = 0; row < minutes.length; row++) {
      const place = hash32(series.key, minutes[row]);
      // With the place, this makes 48 bits, so that no two series are taken for one.
      const fingerprint = hash32(series.key, ~minutes[row]) * fields.length + 1;
      const instantMs = timesMs?.[row] ?? NaN;
      let differs = false;
      let severalReadings = false;
      for (let field = 0; field < fields.length; field++) {
        const given = values[row * fields.length + field];
        if (Number.isNaN(given)) continue;
        // The table holds only numbers, so a text's hash stands for it.
        const value = typeof given === 'string' ? hash32(given) : given;
        const at = ((place + field) & (ENTRIES - 1)) * ENTRY_WIDTH;
        if (table[at] === fingerprint + field) {
          differs ||= table[at + 1] !== value;
          // Equal amounts at two instants are two readings too. An unknown instant is NaN.
          severalReadings ||=
            fields[field].fn === 'sum' &&
            Math.abs(table[at + 2] - instantMs) > 0 &&
            table[at + 1] !== 0;
        }
        table[at] = fingerprint + field;
        table[at + 1] = value;
        table[at + 2] = instantMs;
      }
      if (severalReadings) this.cautions.note('several-readings', series.deviceId);
      else if (differs && !journal) this.cautions.note('other-value', series.deviceId);
    }
  }
}
