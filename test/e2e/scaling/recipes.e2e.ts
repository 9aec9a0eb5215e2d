import { DAY, DEVICES, readings, thisMinute } from './shard-rig';
import { type Influxd, readOf, startInfluxd, until } from '../../support';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 100 } });

describe('a replica', () => {
  let servers: Influxd[] = [];
  afterAll(() => Promise.all(servers.map((server) => server.stop())));

  it('is equal to the primary after an outage of either', async () => {
    servers = await Promise.all([startInfluxd({ own: true }), startInfluxd({ own: true })]);
    const rig = await newRig({ influx: servers[0], proxy: false });
    const second = await rig.pubsub.createFeed({}, rig.feed.topic);
    await servers[1].createDatabase({ name: rig.database });
    await Promise.all([rig.startWorker(), rig.startWorker({ ...second.env, ...servers[1].env })]);
    const backlogs = [rig.feed, second].map((feed) => rig.standIn.subscription(feed.subscription));

    for (const [down, up] of [
      [0, 1],
      [1, 0],
    ]) {
      await servers[down].kill();
      await rig.publish(...DEVICES.map((id) => readings(id, DAY + 7 * 60 * down, 7)));
      await until(() => backlogs[up].backlog === 0);
      expect(backlogs[down].backlog).toBe(DEVICES.length);
      await servers[down].restart();
      await until(() => backlogs[down].backlog === 0);
    }

    expect(await rig.checkRollups()).toEqual({ windows: 3 * DEVICES.length, differences: [] });
    for (const measurement of ['usage_1m', 'usage_5m']) {
      expect(await servers[1].sum(rig.database, measurement)).toBe(14 * DEVICES.length);
      expect(await servers[1].points(rig.database, measurement)).toEqual(
        await rig.points(measurement),
      );
    }
  });
});

describe('partitions', () => {
  it('leave each worker alone, so that a live meter is read once and never again', async () => {
    const rig = await newRig();
    const feeds = await Promise.all(
      ['0', '1'].map(async (partition) => {
        const filter = `attributes.partition = "${partition}"`;
        const feed = await rig.pubsub.createFeed({ filter }, rig.feed.topic);
        await rig.startWorker({ ...feed.env, WRITER_GROUP: `partition-${partition}` });
        return rig.standIn.subscription(feed.subscription);
      }),
    );
    const first = thisMinute() - 7 * 60;
    const sendMinute = async (minute: number) => {
      for (const [index, id] of DEVICES.entries()) {
        const attributes = { partition: String(index % 2) };
        rig.standIn.publish(rig.feed.topic, readings(id, first + 60 * minute, 1), { attributes });
      }
      await until(() => feeds.every(({ backlog }) => backlog === 0));
    };
    const reads = () => rig.proxy.requests.filter(readOf('usage_1m')).length;

    await sendMinute(0);
    const readsAtFirst = reads();
    for (let minute = 1; minute < 8; minute++) await sendMinute(minute);

    expect(reads()).toBe(readsAtFirst);
    expect(feeds.map(({ counts }) => counts.acked)).toEqual([240, 240]);
    expect(await rig.influx.sum(rig.database, 'usage_5m')).toBe(8 * DEVICES.length);
    expect((await rig.checkRollups()).differences).toEqual([]);
  });
});
