import { Module } from '@nestjs/common';
import { LiveSettings } from '../config/live-settings';
import { InfluxNodes } from '../influx/influx-nodes';
import { InfluxModule } from '../influx/influx.module';
import { PubSubModule } from '../pubsub/pubsub.module';
import { CLOCK, LOG, OPTIONS } from '../config/tokens';
import { Allowances } from './allowances';
import { Decoders } from './decoders';
import { IngestService } from './ingest.service';
import { Standby } from './standby';

/** Runs the pipeline between Pub/Sub and InfluxDB. It needs no HTTP server. */
@Module({
  imports: [PubSubModule, InfluxModule],
  providers: [
    {
      provide: Allowances,
      inject: [LiveSettings, LOG, CLOCK],
      useFactory: Allowances.open.bind(Allowances),
    },
    {
      provide: Decoders,
      inject: [LiveSettings, InfluxNodes, OPTIONS, LOG, CLOCK],
      useFactory: Decoders.open.bind(Decoders),
    },
    Standby,
    IngestService,
  ],
  exports: [IngestService, Standby, Allowances, PubSubModule, InfluxModule],
})
export class IngestModule {}
