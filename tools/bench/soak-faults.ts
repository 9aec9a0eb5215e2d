import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Action,
  anyQuery,
  anyRequest,
  anyWrite,
  faults,
  GrpcStatus,
  type ProxiedRequest,
  type Rig,
} from '../../test/support';

const FAULT_MS = 5000;

/** A write that `LATE_MS` delays has timed out, and lands before its series is written again. */
export const FAULT_SETTINGS = {
  INFLUXDB_TIMEOUT_SECONDS: 3,
  WRITE_SETTLE_SECONDS: 6,
  PUBSUB_ACK_DEADLINE_SECONDS: 10,
};
const LATE_MS = 4000;

type Fault = (rig: Rig) => Promise<void>;

function atProxy(match: (request: ProxiedRequest) => boolean, action: Action): Fault {
  return async ({ proxy }) => {
    proxy.on(match, action);
    await sleep(FAULT_MS);
    proxy.releaseAll();
  };
}

/** Each begins a fault, and resolves once it has ended it. */
export const FAULTS: Record<string, Fault> = {
  'InfluxDB is killed': async ({ influx }) => {
    await influx.kill();
    await sleep(FAULT_MS);
    await influx.restart();
  },
  'Pub/Sub is away': async ({ standIn }) => {
    await standIn.goDown();
    await sleep(FAULT_MS);
    await standIn.comeBack();
  },
  'InfluxDB answers 503': atProxy(anyRequest, faults.reply(503, { error: 'overloaded' })),
  'acks fail': async ({ standIn }) => {
    standIn.fail('acknowledge', GrpcStatus.UNAVAILABLE);
    await sleep(FAULT_MS);
    standIn.clearFaults();
  },
  'replies to writes are lost': atProxy(anyWrite, faults.dropReply()),
  'writes time out and land late': atProxy(anyWrite, faults.delay(LATE_MS)),
  'streams are cut': async ({ standIn }) => {
    standIn.cutStreams();
    await sleep(FAULT_MS);
    standIn.cutStreams();
  },
  'queries are cut': atProxy(anyQuery, faults.cut()),
  // This costs a message that is held throughout five delivery attempts, whatever the worker does.
  // So it comes last, when the backlog with which the soak begins has drained.
  'leases lapse and copies arrive': async ({ subscription }) => {
    for (let second = 0; second < FAULT_MS / 1000; second++) {
      subscription.redeliverCopies();
      subscription.lapseLeases();
      await sleep(1000);
    }
  },
};
