import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Rig, tempDir } from '../../support';
import { useRigs } from '../../support/suite';
import { findTelegraf, startTelegraf } from '../../support/telegraf';

const newRig = useRigs();
const START = 1_782_864_000;

/** Each meter's lines go through one output, with these settings. */
const OUTPUTS = {
  'meter-single': '',
  'meter-batched': 'send_batched = true',
  'meter-gzip': 'send_batched = true\ncontent_encoding = "gzip"',
  'meter-base64': 'send_batched = true\nbase64_data = true',
  'meter-both': 'send_batched = true\nbase64_data = true\ncontent_encoding = "gzip"',
};
const METERS = Object.keys(OUTPUTS).sort();

async function publishWithTelegraf({ pubsub, feed }: Rig): Promise<void> {
  const dir = tempDir('telegraf-input');
  const lines = METERS.flatMap((host) => [
    `energy,host=${host},site=서울\\ 1 kwh=0.42,volts=231i,note="a, \\"b\\"",ok=true ${START}000000000`,
    `cpu,host=${host} idle=97.5 ${START}000000000`,
    `energy,host=${host},site=서울\\ 1 kwh=0.5,volts=229u ${START + 60}000000000`,
  ]);
  writeFileSync(join(dir, 'lines'), lines.join('\n'));
  const outputs = Object.entries(OUTPUTS).map(
    ([host, settings]) => `
      [[outputs.cloud_pubsub]]
      project = "${pubsub.projectId}"
      topic = "${feed.topic}"
      data_format = "influx"
      tagpass = { host = ["${host}"] }
      ${settings}`,
  );
  const input = `[[inputs.file]]\nfiles = ["${join(dir, 'lines')}"]\ndata_format = "influx"`;
  writeFileSync(join(dir, 'telegraf.conf'), [input, ...outputs].join('\n'));
  const telegraf = startTelegraf(['--once', '--config', join(dir, 'telegraf.conf')], pubsub);
  if ((await telegraf.exited).code !== 0) throw new Error(`Telegraf failed:\n${telegraf.tail}`);
}

/** The file has the messages that Telegraf 1.39.3 published in the function above, in base64. */
async function publishRecording({ feed }: Rig): Promise<void> {
  const recording = readFileSync(join(__dirname, 'recorded-messages.txt'), 'utf8');
  const messages = recording.trim().split('\n');
  await feed.publishAll(messages.map((message) => Buffer.from(message, 'base64')));
}

describe(`what Telegraf publishes (${findTelegraf() ? 'run now' : 'recorded'})`, () => {
  const env = {
    MESSAGE_FORMAT: 'line-protocol',
    LINE_PROTOCOL_MEASUREMENT: 'energy',
    LINE_PROTOCOL_DEVICE_TAG: 'host',
    USAGE_FIELDS: 'kwh:sum,volts:mean',
  };

  it('is stored and rolled up, batched or not, with gzip and base64', async () => {
    const rig = await newRig({ env });
    await (findTelegraf() ? publishWithTelegraf : publishRecording)(rig);
    expect(rig.subscription.backlog).toBe(7);
    await rig.startWorker();
    await rig.allAcked();

    const series = METERS.map((device_id) => ({ device_id, site: '서울 1' }));
    expect(await rig.points('usage_1m')).toEqual(
      series.flatMap((tags) => [
        { ...tags, time: START, kwh: 0.42, volts: 231 },
        { ...tags, time: START + 60, kwh: 0.5, volts: 229 },
      ]),
    );
    expect(await rig.points('usage_5m')).toMatchObject(
      series.map((tags) => ({ ...tags, time: START, kwh: 0.42 + 0.5, volts: 230, samples: 2 })),
    );
    expect(await rig.workers[0].metric('sluice_dead_letters_total')).toBe(0);
  });
});
