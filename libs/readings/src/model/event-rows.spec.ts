import type { MeterEvent } from './event';
import { cellsOfEvent, cellsWithoutEvent, decodeEvents, encodeEvents } from './event-rows';
import type { Field } from './layout';

const fields: Field[] = [
  { name: 'water', fn: 'sum', int: false },
  { name: 'energy', fn: 'register', int: true },
];
const series = { deviceId: 'm', key: 'device_id=m' };
const base = { series, field: 1, minute: 100, readings: 1 };
const fall: MeterEvent = { ...base, kind: 'fall', from: 85, to: 100, amount: -7.5 };
const closed: MeterEvent = { ...base, kind: 'closed', from: 100, to: 105, amount: 3 };
const replaced: MeterEvent = { ...fall, kind: 'replaced', field: 0, minute: 90 };
const stored = [fall, closed, replaced].map(cellsOfEvent);

it('gives events back as they were stored, with a closed one beside another kind', () => {
  const run = encodeEvents(fields, series, stored);
  expect(run.minutes).toEqual([90, 100]);
  expect(decodeEvents(fields, run)).toEqual([replaced, fall, closed]);
});

it('takes one event back, and leaves the others of its minute', () => {
  const without = (event: MeterEvent) =>
    decodeEvents(fields, encodeEvents(fields, series, [...stored, cellsWithoutEvent(event)]));
  expect(without(fall)).toEqual([replaced, closed]);
  expect(without(closed)).toEqual([replaced, fall]);
});
