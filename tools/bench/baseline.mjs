// What Sluice is measured against. It is plain JavaScript, so that no compiler runs in its process.
//   floor:        receives, parses and acks.
//   unthrottled:  also hands every reading to the client's WriteApi. It has no limit and no rollup.
import { createServer } from 'node:http';
import { setFlagsFromString } from 'node:v8';
import { Duration, PubSub } from '@google-cloud/pubsub';
import { InfluxDB, Point } from '@influxdata/influxdb-client';

const { env } = process;

// The worker sets this flag for itself, so the comparison is fair only if the baselines have it.
setFlagsFromString('--no-minor-gc-task');

function writer() {
  // The default interval is a minute. All else is as it comes.
  const options = { flushInterval: 1000 };
  const api = new InfluxDB(env.INFLUXDB_URL).getWriteApi('', env.INFLUXDB_BUCKET, 's', options);
  // InfluxDB 1.6 has only this endpoint, which Sluice uses too.
  api.path = `/write?db=${env.INFLUXDB_BUCKET}&precision=s`;
  return (body) => {
    for (const item of Array.isArray(body) ? body : [body]) {
      for (const { timestamp, usage } of item.readings ?? [item]) {
        const point = new Point('usage_1m').tag('device_id', item.deviceId);
        api.writePoint(point.floatField('usage', usage).timestamp(new Date(timestamp)));
      }
    }
  };
}

const handle = env.BASELINE === 'unthrottled' ? writer() : () => undefined;
const deadline = Duration.from({ seconds: 60 });
new PubSub({
  projectId: env.PUBSUB_PROJECT_ID,
  apiEndpoint: env.PUBSUB_EMULATOR_HOST,
  emulatorMode: true,
  universeDomain: 'googleapis.com',
})
  .subscription(env.PUBSUB_SUBSCRIPTION, {
    streamingOptions: { maxStreams: 1 },
    flowControl: { ...JSON.parse(env.FLOW_CONTROL), allowExcessMessages: true },
    minAckDeadline: deadline,
    maxAckDeadline: deadline,
    // The default of 3,000 ack ids is past the request limit, and redeliveries would raise the cost.
    batching: { maxMessages: 2500 },
  })
  .on('message', (message) => {
    handle(JSON.parse(message.data.toString()));
    message.ack();
  });

// Answers /readyz.
createServer((_request, response) => response.end()).listen(Number(env.HTTP_PORT), '127.0.0.1');
