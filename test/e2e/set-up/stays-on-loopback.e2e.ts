import { join } from 'node:path';
import { anyRequest, faults, ROOT, startFaultProxy, takeOffLoopbackAttempts } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ pubsub: 'any' });

it('with the emulator, neither program looks for a metadata server or another host', async () => {
  const rig = await newRig();
  // Google's libraries would send their probe here, where it is seen, in place of the real address.
  const metadataServer = await startFaultProxy(rig.influx.url);
  metadataServer.on(anyRequest, faults.reply(404));
  const deadLetters = await rig.pubsub.createFeed();
  const env = {
    METADATA_SERVER_DETECTION: undefined,
    GCE_METADATA_HOST: new URL(metadataServer.url).host,
    PUBSUB_DEAD_LETTER_TOPIC: deadLetters.topic,
  };
  try {
    const worker = await rig.startWorker(env);
    const file = join(ROOT, 'test/cases/bad-messages/messages.ndjson');
    const replay = await rig.sluice(['replay', file, '--topic', rig.feed.topic], { env });
    expect(replay).toMatchObject({ code: 0 });
    await rig.rolledUp(1);
    await worker.until(async () => (await deadLetters.drain()).length > 0);
    expect(await worker.stop()).toMatchObject({ code: 0 });

    expect(metadataServer.requests).toEqual([]);
    expect(takeOffLoopbackAttempts()).toEqual([]);
  } finally {
    await metadataServer.stop();
  }
});
