import { Controller, Get, Header, Inject } from '@nestjs/common';
import type { JobSummary } from '#jobs';
import { JobsService } from './jobs.service';

/** Only lists. Cancelling discards data, and the worker's port may ask for no token. */
@Controller('jobs')
export class JobsController {
  constructor(@Inject(JobsService) private readonly jobs: JobsService) {}

  @Get()
  @Header('Cache-Control', 'no-store')
  list(): Promise<JobSummary[]> {
    return this.jobs.list();
  }
}
