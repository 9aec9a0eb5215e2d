import { Module } from '@nestjs/common';
import { LiveSettings } from '../config/live-settings';
import { InfluxModule } from '../influx/influx.module';
import { JobsModule } from '../jobs/jobs.module';
import { PubSubModule } from '../pubsub/pubsub.module';
import { CLOCK, LOG } from '../tokens';
import { Allowances } from './allowances';
import { IngestService } from './ingest.service';

/** Runs the pipeline between Pub/Sub and InfluxDB. It needs no HTTP server. */
@Module({
  imports: [PubSubModule, InfluxModule, JobsModule],
  providers: [
    {
      provide: Allowances,
      inject: [LiveSettings, LOG, CLOCK],
      useFactory: Allowances.open.bind(Allowances),
    },
    IngestService,
  ],
  exports: [IngestService, Allowances, PubSubModule, InfluxModule, JobsModule],
})
export class IngestModule {}
