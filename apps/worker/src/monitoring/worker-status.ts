import { Inject, Injectable } from '@nestjs/common';
import { Lifecycle } from '../config/lifecycle';
import type { SluiceStatus } from '../sluice-status';
import { scrape } from './metrics';
import { Monitor } from './monitor';

/** This is apart from `SluiceStatus`, so that the public declarations name no inner class. */
@Injectable()
export class WorkerStatus implements SluiceStatus {
  constructor(
    @Inject(Monitor) private readonly monitor: Monitor,
    @Inject(Lifecycle) private readonly lifecycle: Lifecycle,
  ) {}

  get ready(): boolean {
    return this.down.length === 0;
  }

  get down(): SluiceStatus['down'] {
    const { fatalProblem } = this.lifecycle;
    return this.monitor
      .down()
      .map(({ name, problem = '' }) => ({ name, problem: fatalProblem ?? problem }));
  }

  get alive(): boolean {
    return this.lifecycle.fatalProblem === undefined && !this.monitor.isStalled;
  }

  get messages(): SluiceStatus['messages'] {
    return this.monitor.now().outcomes;
  }

  get heldPoints(): SluiceStatus['heldPoints'] {
    const { live, backfill } = this.monitor.now().lanes;
    return { live: live.heldPoints, backfill: backfill.heldPoints };
  }

  metrics(): Promise<string> {
    return scrape(this.monitor);
  }
}
