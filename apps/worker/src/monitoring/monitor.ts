import { Inject, Injectable } from '@nestjs/common';
import { systemClock as clock } from '#common';
import { JobTracker } from '#jobs';
import { LiveSettings } from '../config/live-settings';
import { discardNotices } from '../config/pipeline-settings';
import { IngestService } from '../ingest/ingest.service';
import { Lifecycle } from '../config/lifecycle';
import { WaitingLetters } from '../pubsub/waiting-letters';
import { Diagnoser, type Diagnosis } from './diagnosis/diagnoser';
import { sumOverShards, totalLimitOf, type WorkerState } from './diagnosis/state';
import { Health } from './health';
import { PipelineEvents } from './metrics/pipeline-events';
import { History } from './history';

const STEP_MS = 1000;

export interface Sample {
  readonly state: WorkerState;
  readonly diagnosis: Diagnosis;
}

/** Samples the worker once a second, so that the page and the metrics tell the same story. */
@Injectable()
export class Monitor {
  readonly events: PipelineEvents;
  readonly history = new History();
  latest: Sample;
  private readonly diagnoser: Diagnoser;
  private cancelSample?: () => void;

  constructor(
    @Inject(IngestService) { pipeline }: IngestService,
    @Inject(Health) private readonly health: Health,
    @Inject(JobTracker) jobs: JobTracker,
    @Inject(WaitingLetters) private readonly letters: WaitingLetters,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) lifecycle: Lifecycle,
  ) {
    this.events = new PipelineEvents([...pipeline.shards.keys()], clock);
    pipeline.observe(this.events);
    this.diagnoser = new Diagnoser(jobs, clock);
    this.latest = this.sample();
    lifecycle.stopping.addEventListener('abort', () => this.cancelSample?.());
  }

  private sample(): Sample {
    const state = this.health.state();
    const settings = this.live.current;
    this.history.add({
      atMs: clock.monotonicMs(),
      pointsIn: state.pointsIn.live + state.pointsIn.backfill,
      pointsOut: sumOverShards(state, (shard) => shard.pointsStored),
      limit: totalLimitOf(state),
      live: state.lanes.live.heldPoints,
      backfill: state.lanes.backfill.heldPoints,
    });
    const diagnosis = this.diagnoser.diagnose({
      state,
      deadLettersWait: this.letters.look(state.outcomes['dead-lettered']),
      latestDeadLetter: this.events.latestDeadLetters.at(0),
      settings: {
        flushIntervalMs: settings.ROLLUP_FLUSH_INTERVAL_MS,
        hasLatencyTarget: settings.INFLUXDB_TARGET_LATENCY_MS !== undefined,
        discardNotices: discardNotices(settings),
      },
    });
    this.cancelSample = clock.after(STEP_MS, () => (this.latest = this.sample()));
    return { state, diagnosis };
  }
}
