import { Controller, Get, Inject, ServiceUnavailableException } from '@nestjs/common';
import { Health } from './health';

@Controller()
export class HealthController {
  constructor(@Inject(Health) private readonly health: Health) {}

  /** Fails only when a restart would help, so never for an outage elsewhere. */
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
}
