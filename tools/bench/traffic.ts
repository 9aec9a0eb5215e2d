export const DAY = 1440;

/** Each of these meters has a reading in each of these minutes. */
export interface Block {
  readonly prefix: string;
  readonly meters: number;
  /** In minutes since 1970. */
  readonly firstMinute: number;
  readonly minutes: number;
  /** The meters send a running total in place of their usage. */
  readonly register?: boolean;
}

export type Form = 'flat' | 'readings';

export const thisMinute = (): number => Math.floor(Date.now() / 60_000);
export const pointsOf = ({ meters, minutes }: Block): number => meters * minutes;
export const idOf = ({ prefix }: Block, meter: number): string =>
  `${prefix}-${String(meter).padStart(6, '0')}`;

/** Begins under an hour ago, as readings that the worker takes for the present do. */
export function liveBlock(meters: number, minutes: number): Block {
  return { prefix: 'meter', meters, minutes, firstMinute: thisMinute() - Math.min(minutes, 50) };
}

/** Whole days, the last of which ended over a day ago. */
export function pastBlock(meters: number, days = 1): Block {
  const firstMinute = (Math.floor(thisMinute() / DAY) - days - 1) * DAY;
  return { prefix: 'recollected', meters, minutes: days * DAY, firstMinute };
}

/** Three decimals with no pattern, so that they compress no better than real readings. */
export function valueOf(block: Block, meter: number, minute: number): number {
  const mixed = Math.imul(minute ^ Math.imul(meter + 1, 0x9e3779b1), 0x85ebca6b);
  const thousandths = 1 + ((Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35) >>> 8) % 1999);
  // A register has run for a week, since a first step far above its level is checked as a surge.
  const level = block.register ? 2000 * (minute - block.firstMinute + 7 * DAY) : 0;
  return (thousandths + level) / 1000;
}

const timestamps = new Map<number, string>();

function readingOf(block: Block, meter: number, minute: number): string {
  let timestamp = timestamps.get(minute);
  if (timestamp === undefined) {
    timestamp = new Date(minute * 60_000).toISOString().replace('.000', '');
    timestamps.set(minute, timestamp);
  }
  return `"timestamp":"${timestamp}","usage":${valueOf(block, meter, minute)}`;
}

/** The message of one reading. */
export function liveBody(block: Block, meter: number, minute: number): string {
  return `{"deviceId":"${idOf(block, meter)}",${readingOf(block, meter, minute)}}`;
}

/** The message of one meter's readings from one minute up to another. */
export function readingsBody(
  block: Block,
  meter: number,
  from: number,
  to: number,
  form: Form = 'readings',
): Buffer {
  const id = `"deviceId":"${idOf(block, meter)}",`;
  const readings = Array.from(
    { length: to - from },
    (_, index) => `{${form === 'flat' ? id : ''}${readingOf(block, meter, from + index)}}`,
  ).join();
  return Buffer.from(form === 'flat' ? `[${readings}]` : `{${id}"readings":[${readings}]}`);
}

export function dayBody(block: Block, meter: number, form: Form, day = 0): Buffer {
  const from = block.firstMinute + day * DAY;
  return readingsBody(block, meter, from, from + DAY, form);
}
