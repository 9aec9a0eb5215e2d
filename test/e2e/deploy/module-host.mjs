// An application that imports Sluice. It prints each event as JSON, answers each line of its input
// with its state, and closes when the input ends. It never calls `process.exit`.
import { createInterface } from 'node:readline';
import { cachedDataVersionTag } from 'node:v8';
import { Module } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { NestFactory } from '@nestjs/core';
import { register } from 'prom-client';

const say = (msg, facts) => console.log(JSON.stringify({ level: 'host', msg, ...facts }));

const processState = () => ({
  // This number is derived from V8's flags.
  flags: cachedDataVersionTag(),
  listeners: ['SIGTERM', 'SIGINT', 'SIGHUP', 'uncaughtException', 'unhandledRejection'].map(
    (name) => process.listenerCount(name),
  ),
  env: { ...process.env },
  metrics: register.getMetricsAsArray().length,
});

const before = processState();
const { SluiceModule, SluiceStatus, SluiceUsage } =
  await import('../../../dist/apps/worker/src/index.js');

// A mapping can see this only if it runs on the application's own thread.
const hostsOwnDevice = 'a,b';

class AppModule {}
Module({
  imports: [
    ConfigModule.forRoot({
      isGlobal: true,
      ignoreEnvFile: true,
      load: [() => ({ sluice: JSON.parse(process.env.HOST_SETTINGS ?? '{}') })],
    }),
    SluiceModule.forRootAsync({
      inject: [ConfigService],
      useFactory: (config) => ({
        settings: config.get('sluice'),
        map: ({ data }) => ({ ...data, deviceId: data.deviceId ?? hostsOwnDevice }),
        onFatal: (error) => say('fatal', { error: error.message }),
        onStored(rollups) {
          say('stored', { rollups });
          if (rollups[0].deviceId === 'throws') throw new Error('The host is at fault');
          if (rollups[0].deviceId === 'hangs') return new Promise(() => undefined);
        },
      }),
    }),
  ],
  providers: [{ provide: 'usage', inject: [SluiceUsage], useFactory: (usage) => ({ usage }) }],
})(AppModule);

const log = (line, context) => say('log', { line, context });
const options = { logger: { log, warn: log, error: log }, abortOnError: false };
const { HOST_PORT: port } = process.env;
const app = await (port
  ? NestFactory.create(AppModule, options)
  : NestFactory.createApplicationContext(AppModule, options));
if (port) await app.listen(port, '127.0.0.1');

const status = app.get(SluiceStatus);
for await (const id of createInterface({ input: process.stdin })) {
  const { ready, alive, down, messages, heldPoints } = status;
  say(id, {
    status: { ready, alive, down, messages, heldPoints, metrics: await status.metrics() },
    meters: id.startsWith('meters') ? await app.get('usage').usage.meters() : undefined,
    config: app.get(ConfigService).get('sluice'),
    before,
    after: processState(),
  });
}
await app.close();
say('closed');
