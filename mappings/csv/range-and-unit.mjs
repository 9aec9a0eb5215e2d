// For a table with a span for a time and units in its cells, such as range-and-unit.csv beside this file:
//   TIME_ZONE=Europe/Berlin sluice replay range-and-unit.csv --mapping range-and-unit.mjs --device house --dry-run
// It gives usage in kWh, at the start of each span.

const WATT_HOURS = { Wh: 1, kWh: 1000, MWh: 1_000_000 };

function kilowattHours(text) {
  // A cell with no digits is passed on, for replay to tell a gap from a fault.
  if (!/\d/.test(text)) return text;
  const [, amount, unit] = /^(-?\d+(?:\.\d+)?)\s*(Wh|kWh|MWh)$/.exec(text) ?? [];
  if (!unit)
    throw new Error(`Energy is "${text}", not a number with a decimal point and Wh, kWh or MWh`);
  return (amount * WATT_HOURS[unit]) / 1000;
}

export default ({ data }) => {
  const [start] = data.Period.split(/\s[-–]\s/);
  return { timestamp: start, usage: kilowattHours(data.Energy) };
};
