import { Module } from '@nestjs/common';
import type { Clock, Log } from '#common';
import { JobTracker } from '#jobs';
import { LiveSettings } from '../config/live-settings';
import { CLOCK, LOG } from '../config/tokens';
import { InfluxNodes } from './influx-nodes';

/** Provides the InfluxDB nodes, and the jobs, whose reports are kept on them. */
@Module({
  providers: [
    InfluxNodes,
    {
      provide: JobTracker,
      inject: [LiveSettings, InfluxNodes, LOG, CLOCK],
      useFactory: ({ current }: LiveSettings, nodes: InfluxNodes, log: Log, clock: Clock) => {
        const stores = nodes.all.map(({ jobs }) => jobs);
        return new JobTracker({ attribute: current.JOB_ATTRIBUTE, stores, clock, log });
      },
    },
  ],
  exports: [InfluxNodes, JobTracker],
})
export class InfluxModule {}
