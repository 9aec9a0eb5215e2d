import { freePort } from '../../support/ports';
import { useRigs } from '../../support/suite';

const newRig = useRigs();

// Only Linux answers on every address of the loopback network.
(process.platform === 'linux' ? test : test.skip)(
  'the worker listens where it is told to, and nowhere else',
  async () => {
    const rig = await newRig();
    const port = await freePort();
    const worker = await rig.spawnWorker({ HTTP_HOST: '127.0.0.2', HTTP_PORT: port });
    await worker.logged(/^Serving the status page/);
    expect((await fetch(`http://127.0.0.2:${port}/healthz`)).status).toBe(200);
    expect((await worker.get('/healthz')).status).toBe(0);
  },
);
