import { Inject, Injectable } from '@nestjs/common';
import type { Clock, Log } from '#common';
import { JobTracker } from '#jobs';
import { LiveSettings } from '../config/live-settings';
import { InfluxNodes } from '../influx/influx-nodes';
import { CLOCK, LOG } from '../tokens';

/** Tracks the jobs for the pipeline, and lists them for whoever asks. */
@Injectable()
export class JobsService extends JobTracker {
  constructor(
    @Inject(LiveSettings) settings: LiveSettings,
    @Inject(InfluxNodes) nodes: InfluxNodes,
    @Inject(LOG) log: Log,
    @Inject(CLOCK) clock: Clock,
  ) {
    const stores = nodes.all.map(({ jobs }) => jobs);
    super({ attribute: settings.current.JOB_ATTRIBUTE, stores, clock, log });
  }
}
