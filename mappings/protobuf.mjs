// A protobuf body. Copy this file to a folder of your own, and run `npm install protobufjs` there.
//
// USAGE_FIELDS=energy_wh:register,power_w:mean
import protobuf from 'protobufjs';

// Without `optional`, protobuf cannot tell a value that was not measured from zero.
const SCHEMA = `
  syntax = "proto3";
  message Report {
    string meter_id = 1;
    repeated Sample samples = 2;
  }
  message Sample {
    int64 epoch_seconds = 1;
    optional uint64 energy_wh = 2;
    optional double power_w = 3;
  }`;
const Report = protobuf.parse(SCHEMA).root.lookupType('Report');

export default ({ bytes }) => {
  const { meterId, samples } = Report.toObject(Report.decode(bytes), { longs: Number });
  if (!samples) throw new Error('the body is not a Report with samples');
  return {
    deviceId: meterId,
    readings: samples.map(({ epochSeconds, energyWh, powerW }) => ({
      timestamp: epochSeconds,
      energy_wh: energyWh,
      power_w: powerW,
    })),
  };
};
