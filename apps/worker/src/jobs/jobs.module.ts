import { Module } from '@nestjs/common';
import { InfluxModule } from '../influx/influx.module';
import { JobsService } from './jobs.service';

@Module({ imports: [InfluxModule], providers: [JobsService], exports: [JobsService] })
export class JobsModule {}
