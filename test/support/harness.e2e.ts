// Other suites pass when these checks find nothing, so here each is shown to find something.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { join } from 'node:path';
import {
  anyWrite,
  Child,
  faults,
  GuardedNode,
  InfluxClient,
  isListening,
  LOOPBACK,
  takeOffLoopbackAttempts,
  until,
  writeOf,
} from '.';
import { useRigs } from './suite';

const newRig = useRigs();
const T0 = 1_750_000_200;

describe('the rollup check', () => {
  it('finds wrong, missing and stray windows, and passes right ones', async () => {
    const rig = await newRig();
    await rig.influx.write(rig.database, [
      ...['right', 'wrong', 'missing'].flatMap((id) => [
        `usage_1m,device_id=${id} usage=0.1 ${T0}`,
        `usage_1m,device_id=${id} usage=0.2 ${T0 + 60}`,
      ]),
      `usage_5m,device_id=right usage=0.3,samples=2i ${T0}`,
      `usage_5m,device_id=wrong usage=0.1,samples=1i ${T0}`,
      `usage_5m,device_id=stray usage=1,samples=1i ${T0}`,
    ]);

    expect(await rig.checkRollups()).toEqual({
      windows: 3,
      differences: [
        expect.stringMatching(/stray.*has no minutes/),
        expect.stringMatching(/missing.*is missing/),
        expect.stringMatching(/wrong.*usage is 0.1, not 0.3/),
        expect.stringMatching(/wrong.*samples is 1, not 2/),
      ],
    });
  });

  it('reads rollups from their own retention policy', async () => {
    const rig = await newRig();
    const rollupBucket = await rig.influx.createPolicy(rig.database, 'kept');
    await rig.influx.write(rig.database, `usage_1m usage=1 ${T0}`);
    await rig.influx.write(rollupBucket, `usage_5m usage=1,samples=1i ${T0}`);

    expect(await rig.checkRollups({ rollupBucket })).toEqual({ windows: 1, differences: [] });
    expect((await rig.checkRollups()).differences).toHaveLength(1);
  });
});

describe('the fault proxy', () => {
  it('stores a write only when the fault says that it lands', async () => {
    const { proxy, database, influx } = await newRig();
    const write = (name: string) =>
      new InfluxClient(proxy.url, influx.authorization).write(database, `${name} usage=1 ${T0}`);
    proxy.on(writeOf('refused'), faults.reply(503, { error: 'busy' }));
    proxy.on(writeOf('cut'), faults.cut());
    proxy.on(anyWrite, faults.dropReply(), { times: 1 });
    const hold = proxy.on(writeOf('held'), faults.hold());
    const stored = async () =>
      (await influx.query(database, 'SHOW MEASUREMENTS')).map((m) => m.name);

    await expect(write('refused')).rejects.toThrow('503: {"error":"busy"}');
    await expect(write('cut')).rejects.toThrow('fetch failed');
    await expect(write('unheard')).rejects.toThrow('fetch failed');
    await proxy.goDown();
    await expect(write('down')).rejects.toThrow('fetch failed');
    await proxy.comeBack();
    const held = write('held');
    await until(() => hold.hits.length > 0);
    expect(await stored()).toEqual(['unheard']);

    hold.release();
    await held;
    expect(await stored()).toEqual(['held', 'unheard']);
    expect(proxy.requests.map(({ status }) => status)).toEqual([503, undefined, undefined, 204]);
    expect(proxy.peak('held')).toBe(1);
  });
});

describe('the loopback guard', () => {
  it('blocks and records connections and look-ups', async () => {
    // The guard does not know 127.1 for the loopback address it is, and the name server is this
    // test's own. So even a broken guard would let nothing leave the machine.
    const { port } = new URL((await newRig()).proxy.url);
    const nameServer = createSocket('udp4').bind(0, LOOPBACK);
    await once(nameServer, 'listening');
    const script = `
      const dns = require('node:dns/promises');
      const resolver = new dns.Resolver({ timeout: 100, tries: 1 });
      resolver.setServers(['${LOOPBACK}:${nameServer.address().port}']);
      Promise.allSettled([
        fetch('http://${LOOPBACK}:${port}/ping'),
        require('node:events').once(require('node:net').connect(${port}, '127.1'), 'connect'),
        dns.lookup('127.1'),
        resolver.resolve4('name.invalid'),
      ]).then((all) => console.log(all.map((one) => one.reason?.code ?? 'ok').join())).then(() => process.exit());`;
    const child = new GuardedNode(['-e', script]);
    await child.exited;
    nameServer.close();

    expect(child.tail).toBe('ok,ENETUNREACH,ENETUNREACH,ENETUNREACH');
    expect(takeOffLoopbackAttempts()).toEqual([
      'connect to 127.1',
      'resolve 127.1',
      'resolve name.invalid',
    ]);
  });
});

describe('a local server', () => {
  it('ends when the process that started it is killed', async () => {
    const module = JSON.stringify(join(__dirname, 'influxd/start.ts'));
    const script = `require(${module}).startInfluxd().then(({ url }) => console.log(url))`;
    const parent = new Child(process.execPath, ['-r', 'tsx/cjs', '-e', script], { cwd: __dirname });
    const port = Number(await parent.until(() => /^http:.*:(\d+)$/m.exec(parent.tail)?.[1]));
    expect(await isListening(port)).toBe(true);

    await parent.kill();
    await until(async () => !(await isListening(port)));
  });
});
