// For a table whose hours are counted from 1, such as hour-number.csv beside this file:
//   TIME_ZONE=Europe/Berlin sluice replay hour-number.csv --mapping hour-number.mjs --dry-run
// Hours are counted from midnight, so a day on which the clocks change has 23 or 25 of them.

const HOUR_MS = 3_600_000;
const clocks = new Map();

/** How far the zone's clocks are ahead of UTC at that instant. */
function offsetMs(ms, timeZone) {
  if (!clocks.has(timeZone)) {
    clocks.set(timeZone, new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }));
  }
  const [, sign, hours = 0, minutes = 0] = /GMT(?:([+-])(\d\d):(\d\d))?/.exec(
    clocks.get(timeZone).format(ms),
  );
  return (sign === '-' ? -1 : 1) * (hours * 60 + Number(minutes)) * 60_000;
}

/** The first instant of a local day, which is given as its midnight in UTC. */
function startOf(dayMs, timeZone) {
  const tried = [-24, 24].map((hours) => dayMs - offsetMs(dayMs + hours * HOUR_MS, timeZone));
  return Math.min(...tried.filter((ms) => ms + offsetMs(ms, timeZone) >= dayMs));
}

export default ({ data, attributes: { timeZone } }) => {
  if (!timeZone) throw new Error('set TIME_ZONE to the zone that the file was written in');
  const [, day, month, year] = /^(\d\d?)[/.](\d\d?)[/.](\d{4})$/.exec(data.Day) ?? [];
  const date = new Date(Date.UTC(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1) throw new Error(`Day is "${data.Day}", not DD/MM/YYYY`);

  const dayMs = date.getTime();
  const startMs = startOf(dayMs, timeZone);
  const hours = (startOf(dayMs + 24 * HOUR_MS, timeZone) - startMs) / HOUR_MS;
  if (!/^\d+$/.test(data.Hour) || data.Hour < 1 || data.Hour > hours) {
    throw new Error(`Hour is "${data.Hour}", but ${data.Day} has the hours 1 to ${hours}`);
  }
  // The value stays text, so that replay reads its decimal mark and its gaps.
  return {
    deviceId: data.Meter,
    timestamp: new Date(startMs + (data.Hour - 1) * HOUR_MS),
    usage: data.kWh,
  };
};
