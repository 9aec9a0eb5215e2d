import { Controller, Get, Header, Inject, Req, ServiceUnavailableException } from '@nestjs/common';
import type { Request } from 'express';
import { Registry } from 'prom-client';
import { type JobSummary, JobTracker } from '#jobs';
import { scrape } from '../monitoring/metrics';
import { Monitor } from '../monitoring/monitor';
import { Access } from './access';
import { concealProblem, statusReport } from './status-report';

@Controller()
export class MonitoringController {
  constructor(
    @Inject(Monitor) private readonly monitor: Monitor,
    @Inject(JobTracker) private readonly jobs: JobTracker,
    @Inject(Access) private readonly access: Access,
  ) {}

  /** This fails only when a restart would help, so an outage of another service does not count. */
  @Get('healthz')
  alive(): { status: string } {
    if (!this.monitor.isStalled) return { status: 'ok' };
    throw new ServiceUnavailableException({ status: 'stalled' });
  }

  @Get('readyz')
  ready(@Req() request: Request): { status: string } {
    const down = this.monitor.down();
    if (down.length === 0) return { status: 'ready' };
    const shown = this.access.trusts(request) ? down : down.map(concealProblem);
    throw new ServiceUnavailableException({ status: 'unready', down: shown });
  }

  @Get('status.json')
  @Header('Cache-Control', 'no-store')
  @Header('X-Content-Type-Options', 'nosniff')
  status(@Req() request: Request): object {
    // The page must not wait for an InfluxDB that hangs, so the next report shows what this reads.
    if (!this.monitor.isStopping) void this.jobs.list();
    return statusReport(this.monitor, this.jobs, this.access.trusts(request));
  }

  /** Jobs are only listed here. Cancelling discards data, and this port may ask for no token. */
  @Get('jobs')
  @Header('Cache-Control', 'no-store')
  listJobs(): Promise<JobSummary[]> {
    return this.jobs.list();
  }

  @Get('metrics')
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  metrics(): Promise<string> {
    return scrape(this.monitor);
  }
}
