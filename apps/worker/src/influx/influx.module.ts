import { Module } from '@nestjs/common';
import { InfluxNodes } from './influx-nodes';

/** Provides a store for each InfluxDB node. */
@Module({ providers: [InfluxNodes], exports: [InfluxNodes] })
export class InfluxModule {}
