// A packed binary body, as small radios send it.
//
// USAGE_FIELDS=energy_kwh:sum
//
// The id is the attribute deviceId. The body is big-endian: 4 bytes for the first minute, in epoch
// seconds, and then 2 bytes for each minute's watt-hours. 0xFFFF is a minute that was not measured.
const NOT_MEASURED = 0xffff;

export default ({ bytes, attributes }) => {
  if (bytes.length < 6 || bytes.length % 2 !== 0) {
    throw new Error(`the body has ${bytes.length} bytes, not 4 and then 2 for each minute`);
  }
  const first = bytes.readUInt32BE(0);
  const readings = Array.from({ length: (bytes.length - 4) / 2 }, (_, minute) => {
    const wh = bytes.readUInt16BE(4 + 2 * minute);
    return { timestamp: first + 60 * minute, energy_kwh: wh === NOT_MEASURED ? null : wh / 1000 };
  });
  return { deviceId: attributes.deviceId, readings };
};
