import type { Layout, Run } from '#readings';
import { rollUp } from '#rollup';
import type { RegisterReading } from '#storage';
import { registersOf } from '../walk/layout';
import type { UnbookedRise } from './findings';

type Previous = readonly (RegisterReading | undefined)[];

/** Follows one series' registers through its minutes, window by window. */
export class RegisterTrail {
  readonly unbooked: UnbookedRise[] = [];
  private readonly registers: number[];
  private readonly last: (RegisterReading | undefined)[];

  /** `before` is each register's last reading before the run, however long ago. */
  constructor(
    private readonly layout: Layout,
    private readonly run: Run,
    before: Previous,
    private readonly minutesKeptFrom: number,
  ) {
    this.registers = registersOf(layout);
    this.last = [...before];
  }

  /** `doubtful` are the registers whose step into these rows began at a reading that may be gone. */
  pass(from: number, to: number): { previous: Previous; doubtful: number[] } {
    const { layout, run, last } = this;
    const previous = [...last];
    const doubtful: number[] = [];
    for (const field of this.registers) {
      for (let row = from; row < to; row++) {
        const value = run.values[row * layout.fields.length + field];
        if (!value) continue;
        const minute = run.minutes[row];
        const reach = minute - layout.registerGapMinutes;
        const earlier = last[field];
        if (!earlier && reach < this.minutesKeptFrom) doubtful.push(field);
        if (earlier && earlier.minute < reach) this.noteUnbooked(field, row, earlier.minute);
        last[field] = { minute, value };
      }
    }
    return { previous, doubtful };
  }

  private noteUnbooked(field: number, row: number, previousMinute: number): void {
    const { layout, run } = this;
    const step = { rows: run, from: row, to: row + 1, previous: this.last };
    const rise = rollUp({ ...layout, registerGapMinutes: Infinity }, 1, step)[field];
    if (rise === 0) return;
    this.unbooked.push({
      kind: 'unbooked-rise',
      series: run.series,
      minute: run.minutes[row],
      field: layout.fields[field].name,
      previousMinute,
      rise,
    });
  }
}
