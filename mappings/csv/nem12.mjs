// For NEM12, the interval data of Australia's electricity market, such as nem12.csv beside this file:
//   sluice replay nem12.csv --mapping nem12.mjs --dry-run
// The device is the NMI, and the tag `channel` is its suffix, such as E1. Energy from the grid is
// `usage`, and energy sent to it is `exported`, both in kWh. Other channels are left out.
// To store both, set USAGE_FIELDS=usage:sum,exported:sum.
// The file has no header, so `data` holds each row's cells in order.

const FIELDS = { E: 'usage', B: 'exported' };
const WATT_HOURS = { wh: 1, kwh: 1000, mwh: 1_000_000 };

/** What the latest 200 record says of the 300 records below it. */
let channel;
/** The intervals of a day of varying quality, which wait for the 400 records that describe them. */
let waiting = [];
/** Intervals that no 400 record described. They go with the next record that is good. */
const undescribed = [];

function channelOf([, nmi, , , suffix = '', , , unit = '', length]) {
  const minutes = Number(length);
  if (!Number.isInteger(1440 / minutes)) throw new Error(`the interval length is "${length}"`);
  const field = FIELDS[suffix.charAt(0).toUpperCase()];
  const wattHours = WATT_HOURS[unit.toLowerCase()];
  if (field && !wattHours) throw new Error(`the unit is "${unit}", not Wh, kWh or MWh`);
  return { nmi, suffix, minutes, field, wattHours };
}

function dayOf([, date, ...rest]) {
  if (!channel) throw new Error('a 300 record has no good 200 record above it');
  const { nmi, suffix, minutes, field, wattHours } = channel;
  if (!field) return [];
  const count = 1440 / minutes;
  const quality = rest[count] ?? '';
  if (!/^[AEFNSV]/.test(quality)) throw new Error(`the day does not have ${count} values`);
  // The quality N means that there is no data, whatever the values say.
  if (quality.startsWith('N')) return [];
  const readings = rest.slice(0, count).map((text, at) => {
    const start = new Date(at * minutes * 60_000).toISOString().slice(11, 16);
    return {
      deviceId: nmi,
      tags: { channel: suffix },
      // Market time is ten hours ahead of UTC in every state, all year.
      timestamp: `${date} ${start}+10:00`,
      usage: null,
      [field]: text === '' ? null : wattHours === 1000 ? +text : (text * wattHours) / 1000,
    };
  });
  if (quality !== 'V') return readings;
  waiting = readings;
  return [];
}

/** A 400 record gives the quality of a range of the day's intervals, which are counted from 1. */
function rangeOf([, first, last, quality = '']) {
  const readings = waiting.slice(first - 1, Number(last)).filter(Boolean);
  waiting.fill(undefined, first - 1, Number(last));
  return quality.startsWith('N') ? [] : readings;
}

function readingsOf(cells) {
  const [kind, version] = cells;
  if (kind === '400') return rangeOf(cells);
  undescribed.push(...waiting.splice(0).filter(Boolean));
  if (kind === '300') return dayOf(cells);
  if (kind === '200') {
    // If this record is bad, the days below it must not go to the channel above it.
    channel = undefined;
    channel = channelOf(cells);
  } else if (kind === '100' ? version !== 'NEM12' : kind !== '500' && kind !== '900') {
    throw new Error(`"${kind},${version}" does not start a NEM12 record`);
  }
  return [];
}

/** The last row of a file that is cut off may be cut too, so it is not read. */
function cutOff() {
  const left = [...undescribed.splice(0), ...waiting.splice(0)].filter(Boolean);
  const lost =
    left.length > 0
      ? `, and ${left.length} intervals from ${left[0].timestamp} lack their 400 records`
      : '';
  return new Error(
    `the file is cut off, as it does not end with a 900 record${lost}; get it again`,
  );
}

export default ({ data, attributes }) => {
  const cells = Object.values(data);
  if (attributes.lastRow && cells[0] !== '900') throw cutOff();
  const readings = readingsOf(cells);
  return [...undescribed.splice(0), ...readings];
};
