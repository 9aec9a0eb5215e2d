import type { MapFunction } from 'sluice';

/** A meter sends six bytes: the time in epoch seconds, and the minute's watt-hours. */
const map: MapFunction = ({ bytes, attributes }) => ({
  deviceId: attributes.id,
  timestamp: bytes.readUInt32BE(0),
  usage: bytes.readUInt16BE(4) / 1000,
});

export default map;
