import { setTimeout as sleep } from 'node:timers/promises';
import { isHeartbeat } from '../../../test/support/proxied-request';
import { rssMib } from '../proc';
import { liveBlock, pointsOf } from '../traffic';
import { Trial } from '../trial';
import type { Workload } from '../workload';

/** V8 tidies its heap for some seconds after a start. */
const SETTLE_MS = 20_000;
/** Takes in the replacement of a silent stream, which comes every 77 seconds. */
const SPAN_MS = 80_000;

export const idle: Workload = ({ runs, figures }) =>
  Trial.of('Sluice', { proxy: true }, async (trial) => {
    const { proxy } = trial.rig;
    const block = liveBlock(10, 1);
    await trial.start();
    trial.publishLive(block, 0, 1);
    await trial.drained(pointsOf(block));
    await sleep(SETTLE_MS);
    for (let run = 0; run < runs; run++) {
      proxy.requests.length = 0;
      const { workerMicros, seconds } = await trial.cost(1, () => sleep(SPAN_MS));
      const checks = proxy.requests.filter(({ path }) => path === '/ping').length;
      const looks = proxy.requests.filter(({ body }) => body.includes('usage_layout')).length;
      const beats = proxy.requests.filter(isHeartbeat).length;
      const others = proxy.requests.length - checks - looks;
      figures.add('Worker CPU', workerMicros / seconds / 1e4, '% of a core', { atMost: 0.5 });
      figures.add('Health checks a minute', (checks / seconds) * 60, '');
      figures.add('Heartbeats a minute', (beats / seconds) * 60, '');
      figures.add('Queries of the layout record a minute', ((looks - beats) / seconds) * 60, '');
      figures.add('Other requests to InfluxDB', others, '', { atMost: 0 });
      figures.add('RSS', rssMib(trial.worker.pid), 'MiB');
    }
    await trial.check(block);
  });
