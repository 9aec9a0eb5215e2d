import { Inject, Injectable } from '@nestjs/common';
import { Lifecycle } from './config/lifecycle';
import { Health } from './monitoring/health';
import { Metrics } from './monitoring/metrics';
import type { SluiceStatus } from './sluice-status';

/** This is apart from `SluiceStatus`, so that the public declarations name no inner class. */
@Injectable()
export class WorkerStatus implements SluiceStatus {
  constructor(
    @Inject(Health) private readonly health: Health,
    @Inject(Metrics) private readonly registry: Metrics,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
  ) {}

  get ready(): boolean {
    return this.down.length === 0;
  }

  get down(): SluiceStatus['down'] {
    const { fatalProblem } = this.lifecycle;
    if (fatalProblem !== undefined) return [{ name: 'worker', problem: fatalProblem }];
    return this.health.down().map(({ name, problem = '' }) => ({ name, problem }));
  }

  get alive(): boolean {
    return this.lifecycle.fatalProblem === undefined && !this.health.stalled();
  }

  get messages(): SluiceStatus['messages'] {
    return { ...this.health.state().outcomes };
  }

  get heldPoints(): SluiceStatus['heldPoints'] {
    const { live, backfill } = this.health.state().lanes;
    return { live: live.heldPoints, backfill: backfill.heldPoints };
  }

  metrics(): Promise<string> {
    return this.registry.scrape();
  }
}
