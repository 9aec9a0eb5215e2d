import { Inject, Injectable } from '@nestjs/common';
import { systemClock as clock } from '#common';
import { JobTracker } from '#jobs';
import { Lifecycle } from '../config/lifecycle';
import { LiveSettings } from '../config/live-settings';
import { Allowances } from '../ingest/allowances';
import { IngestService } from '../ingest/ingest.service';
import { Standby } from '../ingest/standby';
import { Subscriptions } from '../pubsub/subscriptions';
import { WaitingLetters } from '../pubsub/waiting-letters';
import { Dependencies } from './dependencies';
import { Diagnoser, type Diagnosis } from './diagnoser';
import { History } from './history';
import { PipelineEvents } from './pipeline-events';
import { type Dependency, downIn, sumOverShards, totalLimitOf, type WorkerState } from './state';

const SAMPLE_INTERVAL_MS = 1000;
/** This is longer than any flush interval or request can be. */
const RESTART_AFTER_MS = 15 * 60_000;

/** Samples the worker once a second, so that its health, metrics and page tell the same story. */
@Injectable()
export class Monitor {
  readonly events: PipelineEvents;
  readonly history = new History();
  latest: Diagnosis;
  private readonly diagnoser: Diagnoser;

  constructor(
    @Inject(IngestService) private readonly ingest: IngestService,
    @Inject(Subscriptions) private readonly subscriptions: Subscriptions,
    @Inject(Standby) private readonly standby: Standby,
    @Inject(Allowances) private readonly allowances: Allowances,
    @Inject(Dependencies) private readonly dependencies: Dependencies,
    @Inject(WaitingLetters) private readonly letters: WaitingLetters,
    @Inject(JobTracker) jobs: JobTracker,
    @Inject(LiveSettings) private readonly live: LiveSettings,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
  ) {
    this.events = new PipelineEvents([...ingest.pipeline.shards.keys()], clock);
    ingest.pipeline.observe(this.events);
    this.diagnoser = new Diagnoser(jobs, clock);
    this.latest = this.sample();
    const timer = setInterval(() => (this.latest = this.sample()), SAMPLE_INTERVAL_MS);
    lifecycle.stopping.addEventListener('abort', () => clearInterval(timer));
  }

  /** Gives the latest diagnosis with the counts of this moment. */
  now(): Diagnosis {
    return { ...this.latest, ...this.state() };
  }

  get isStopping(): boolean {
    return this.lifecycle.stopping.aborted;
  }

  /** Points have been held for so long with nothing down and nothing written that a restart would help. */
  get isStalled(): boolean {
    return this.latest.stalledMs > RESTART_AFTER_MS;
  }

  /** Lists what makes the worker unready. */
  down(): Dependency[] {
    if (this.isStopping) return [{ name: 'worker', problem: 'Stopping' }];
    return downIn(this.state()).map(({ name, problem }) => ({ name, problem }));
  }

  private state(): WorkerState {
    const state = {
      ...this.ingest.pipeline.stats,
      settings: this.live.current,
      role: this.standby.role,
      subscribers: this.subscriptions.subscribers.filter(({ presence }) => presence === 'found'),
      fleet: this.allowances.fleet?.state,
      deadLetters: this.events.latestDeadLetters,
    };
    return { ...state, dependencies: this.dependencies.list(state) };
  }

  private sample(): Diagnosis {
    const state = this.state();
    this.history.add({
      atMs: clock.monotonicMs(),
      pointsIn: state.pointsIn.live + state.pointsIn.backfill,
      pointsOut: sumOverShards(state, (shard) => shard.pointsStored),
      limit: totalLimitOf(state),
      live: state.lanes.live.heldPoints,
      backfill: state.lanes.backfill.heldPoints,
    });
    return this.diagnoser.diagnose(state, this.letters.look(state.outcomes['dead-lettered']));
  }
}
