import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { SluiceModule, type StoredRollup } from 'sluice';
import map from './map';

function onStored(rollups: StoredRollup[]): void {
  for (const { deviceId, time, fields } of rollups) {
    console.log(`${deviceId} used ${fields.usage} kWh from ${time.toISOString()}`);
  }
}

@Module({
  imports: [SluiceModule.forRoot({ settings: { ROLLUP_INTERVALS: '15m' }, map, onStored })],
})
class AppModule {}

void NestFactory.createApplicationContext(AppModule).then((app) => app.enableShutdownHooks());
