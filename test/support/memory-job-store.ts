import type { JobReport, JobStore } from '#storage';
import type { FakeClock } from './fake-clock';

export class MemoryJobStore implements JobStore {
  readonly reports = new Map<string, JobReport>();
  requests = 0;
  state: 'up' | 'failing' | 'hanging' = 'up';

  constructor(private readonly clock: FakeClock) {}

  nowMs() {
    return this.clock.wallMs();
  }

  async read(minutes = Infinity) {
    await this.request();
    return [...this.reports.values()].filter(({ atMs }) => this.nowMs() - atMs < minutes * 60_000);
  }

  async write(reports: readonly JobReport[]) {
    await this.request();
    for (const report of reports) {
      this.reports.set(`${report.reporter} ${report.id}`, report);
    }
  }

  private async request() {
    this.requests++;
    if (this.state === 'failing') throw new Error('refused');
    if (this.state === 'hanging') await new Promise(() => undefined);
  }
}
