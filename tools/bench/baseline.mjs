// What Sluice is measured against. It is plain JavaScript, so that no compiler runs in its process.
//   floor:        receives, parses and acks, with the generated Pub/Sub client alone.
//   unthrottled:  the usual way: the high-level client, and every reading handed to InfluxDB's
//                 WriteApi. It has no limit and no rollup.
import { createServer } from 'node:http';
import { setFlagsFromString } from 'node:v8';
import { Duration, PubSub, v1 } from '@google-cloud/pubsub';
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

const client = new PubSub({
  projectId: env.PUBSUB_PROJECT_ID,
  apiEndpoint: env.PUBSUB_EMULATOR_HOST,
  emulatorMode: true,
  universeDomain: 'googleapis.com',
});
const flowControl = JSON.parse(env.FLOW_CONTROL);
const DEADLINE_SECONDS = 60;
/** The high-level client's default of 3,000 is past the request limit, and causes redeliveries. */
const IDS_PER_ACK = 2500;

async function floor() {
  const api = new v1.SubscriberClient(await client.getClientConfig());
  const subscription = client.subscription(env.PUBSUB_SUBSCRIPTION).name;
  api
    .streamingPull()
    .on('data', ({ receivedMessages }) => {
      for (const { message } of receivedMessages) JSON.parse(message.data.toString());
      const ackIds = receivedMessages.map(({ ackId }) => ackId);
      while (ackIds.length > 0)
        api.acknowledge({ subscription, ackIds: ackIds.splice(0, IDS_PER_ACK) });
    })
    .write({
      subscription,
      streamAckDeadlineSeconds: DEADLINE_SECONDS,
      maxOutstandingMessages: flowControl.maxMessages,
      maxOutstandingBytes: flowControl.maxBytes,
    });
}

function unthrottled() {
  const write = writer();
  const deadline = Duration.from({ seconds: DEADLINE_SECONDS });
  client
    .subscription(env.PUBSUB_SUBSCRIPTION, {
      streamingOptions: { maxStreams: 1 },
      flowControl: { ...flowControl, allowExcessMessages: true },
      minAckDeadline: deadline,
      maxAckDeadline: deadline,
      batching: { maxMessages: IDS_PER_ACK },
    })
    .on('message', (message) => {
      write(JSON.parse(message.data.toString()));
      message.ack();
    });
}

if (env.BASELINE === 'floor') await floor();
else unthrottled();

// Answers /readyz.
createServer((_request, response) => response.end()).listen(Number(env.HTTP_PORT), '127.0.0.1');
