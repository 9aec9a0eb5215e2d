import { Controller, Get, Header, Inject, ServiceUnavailableException } from '@nestjs/common';
import { Registry } from 'prom-client';
import { Health } from './health';
import { Metrics } from './metrics/metrics';

@Controller()
export class MonitoringController {
  constructor(
    @Inject(Health) private readonly health: Health,
    @Inject(Metrics) private readonly metrics: Metrics,
  ) {}

  /** This fails only when a restart would help, so an outage of another service does not count. */
  @Get('healthz')
  alive(): { status: string } {
    if (!this.health.stalled()) return { status: 'ok' };
    throw new ServiceUnavailableException({ status: 'stalled' });
  }

  @Get('readyz')
  ready(): { status: string } {
    const down = this.health.down();
    if (down.length === 0) return { status: 'ready' };
    throw new ServiceUnavailableException({ status: 'unready', down });
  }

  @Get('metrics')
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  scrape(): Promise<string> {
    return this.metrics.scrape();
  }
}
