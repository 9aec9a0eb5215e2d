import fc from 'fast-check';
import { Windows } from '#readings';
import { KnownRows } from './known-rows';

const MINUTES = 14;
const EVERY_MINUTE = Array.from({ length: MINUTES }, (_, minute) => minute);

const fresh = () => new KnownRows({ width: 2, windows: new Windows(1, undefined), registers: [0] });

/** What is stored, as a plain table, beside what a cache that saw the same events believes. */
class Model {
  readonly known = fresh();
  readonly stored = EVERY_MINUTE.map(() => [NaN, NaN]);

  store(from: number, rows: number[][]) {
    const minutes = EVERY_MINUTE.slice(from, from + rows.length);
    minutes.forEach((minute, row) => {
      const old = this.stored[minute];
      this.stored[minute] = rows[row].map((value, at) => (Number.isNaN(value) ? old[at] : value));
    });
    return { minutes, values: rows.slice(0, minutes.length).flat() };
  }

  rows(from: number, to: number) {
    const minutes = EVERY_MINUTE.slice(from, to).filter((m) => !this.stored[m].every(Number.isNaN));
    return { minutes, values: minutes.flatMap((minute) => this.stored[minute]) };
  }

  neighbours(side: 'before' | 'after', edge: number) {
    const readings = EVERY_MINUTE.filter((minute) => this.stored[minute][0]);
    const beyond = readings.filter((minute) => minute < edge === (side === 'before'));
    return (side === 'before' ? beyond.reverse() : beyond).slice(0, 2);
  }
}

const EVENTS = {
  write(model: Model, from: number, rows: number[][]) {
    const written = model.store(from, rows);
    model.known.merge(written, 0, written.minutes.length);
  },
  doubtfulWrite(model: Model, from: number, rows: number[][]) {
    model.store(from, rows);
    model.known.forget(from, from + rows.length);
  },
  read(model: Model, from: number, { length }: number[][]) {
    const to = length > 4 ? Infinity : from + length * 2;
    model.known.replace(from, to, model.rows(from, to));
  },
  readLast(model: Model, to: number) {
    const minutes = model.neighbours('before', to).reverse();
    const values = minutes.map((minute) => model.stored[minute][0]);
    model.known.learnReadings(0, minutes.length < 2 ? 0 : minutes[0], to, { minutes, values });
  },
  trim(model: Model, minute: number) {
    model.known.trimBefore(minute);
  },
};

describe('KnownRows', () => {
  it('never claims to know anything but what is stored', () => {
    const value = fc.constantFrom(NaN, 0, 1, 2, 3);
    const rows = fc.array(fc.tuple(value, value), { minLength: 1, maxLength: 5 });
    const kind = fc.constantFrom(...(Object.keys(EVENTS) as (keyof typeof EVENTS)[]));
    const events = fc.array(fc.tuple(kind, fc.nat(MINUTES - 1), rows), {
      minLength: 4,
      maxLength: 14,
    });
    const property = fc.property(events, (steps) => {
      const model = new Model();
      for (const [name, minute, written] of steps) EVENTS[name](model, minute, written);
      const { known } = model;
      const [claims, truths]: unknown[][] = [[], []];
      for (const from of EVERY_MINUTE) {
        const row = known.minutes.indexOf(from);
        if (known.covers(from, from + 1)) {
          claims.push(row < 0 ? [NaN, NaN] : known.values.slice(row * 2, row * 2 + 2));
          truths.push(model.stored[from]);
        }
        for (const side of ['before', 'after'] as const) {
          const found = known.neighbours(0, side, from);
          if (!found) continue;
          claims.push(found);
          truths.push(model.neighbours(side, from));
        }
      }
      expect(claims).toEqual(truths);
      expect(known.minutes).toEqual([...new Set(known.minutes)].sort((a, b) => a - b));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('knows a minute from its own writes only once they have given every field', () => {
    const known = fresh();
    known.merge({ minutes: [3], values: [1, NaN] }, 0, 1);
    expect(known.covers(3, 4)).toBe(false);
    known.merge({ minutes: [3], values: [NaN, 2] }, 0, 1);
    expect([known.covers(3, 4), known.values]).toEqual([true, [1, 2]]);
  });

  it('counts the minutes that a write changed, and not those it repeated', () => {
    const known = fresh();
    known.merge({ minutes: [1, 2], values: [1, 1, 2, 2] }, 0, 2);
    expect(known.merge({ minutes: [1, 2, 3], values: [1, 1, 9, 2, 3, 3] }, 0, 3)).toBe(1);
  });

  it('takes a very long run in between the rows that it has', () => {
    const known = fresh();
    known.merge({ minutes: [0, 7, 500_000], values: [1, 1, 2, 2, 3, 3] }, 0, 3);
    const minutes = Array.from({ length: 200_000 }, (_, row) => 2 + row * 2);
    known.merge({ minutes, values: minutes.flatMap(() => [9, 9]) }, 0, minutes.length);
    expect(known.minutes.slice(0, 6)).toEqual([0, 2, 4, 6, 7, 8]);
    expect(known.values.slice(6, 12)).toEqual([9, 9, 2, 2, 9, 9]);
    expect([known.minutes.length, known.values.slice(-3)]).toEqual([200_003, [9, 3, 3]]);
  });

  it("keeps a register's last two readings when it forgets the past", () => {
    const known = fresh();
    known.replace(0, Infinity, { minutes: [1, 2, 3, 4], values: [5, 1, 6, 1, 7, 1, 0, 1] });
    known.trimBefore(10);
    expect([known.minutes, known.values]).toEqual([
      [2, 3],
      [6, 1, 7, 1],
    ]);
    expect(known.neighbours(0, 'before', 12)).toEqual([3, 2]);
  });
});
