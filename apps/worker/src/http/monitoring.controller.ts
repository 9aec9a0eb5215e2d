import { Controller, Get, Header, Inject, Req, ServiceUnavailableException } from '@nestjs/common';
import type { Request } from 'express';
import { Registry } from 'prom-client';
import { type JobSummary, JobTracker } from '#jobs';
import { Health } from '../monitoring/health';
import { Metrics } from '../monitoring/metrics';
import { Access } from './access';
import { concealDependency } from './conceal';

@Controller()
export class MonitoringController {
  constructor(
    @Inject(Health) private readonly health: Health,
    @Inject(Metrics) private readonly metrics: Metrics,
    @Inject(JobTracker) private readonly jobs: JobTracker,
    @Inject(Access) private readonly access: Access,
  ) {}

  /** This fails only when a restart would help, so an outage of another service does not count. */
  @Get('healthz')
  alive(): { status: string } {
    if (!this.health.stalled()) return { status: 'ok' };
    throw new ServiceUnavailableException({ status: 'stalled' });
  }

  @Get('readyz')
  ready(@Req() request: Request): { status: string } {
    const down = this.health.down();
    if (down.length === 0) return { status: 'ready' };
    const shown = this.access.trusts(request) ? down : down.map(concealDependency);
    throw new ServiceUnavailableException({ status: 'unready', down: shown });
  }

  /** Jobs are only listed here. Cancelling discards data, and this port may ask for no token. */
  @Get('jobs')
  @Header('Cache-Control', 'no-store')
  listJobs(): Promise<JobSummary[]> {
    return this.jobs.list();
  }

  @Get('metrics')
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  scrape(): Promise<string> {
    return this.metrics.scrape();
  }
}
