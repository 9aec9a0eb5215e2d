// An application that only reads. It prints the answers to the calls in READER_CALLS, and closes.
import { createRequire } from 'node:module';
import { NestFactory } from '@nestjs/core';
import { SluiceUsage, SluiceUsageModule } from '../../../dist/apps/worker/src/index.js';

const module = SluiceUsageModule.forRoot({ settings: JSON.parse(process.env.READER_SETTINGS) });
const app = await NestFactory.createApplicationContext(module, {
  logger: false,
  abortOnError: false,
});
const usage = app.get(SluiceUsage);
const answers = await Promise.all(
  JSON.parse(process.env.READER_CALLS).map(([method, argument]) =>
    usage[method](argument).catch(({ status, message }) => ({ status, message })),
  ),
);
await app.close();
const loaded = Object.keys(createRequire(import.meta.url).cache);
const google = loaded.filter((path) => /@google-cloud|google-gax|@grpc/.test(path));
console.log(JSON.stringify({ level: 'host', msg: 'answered', answers, google }));
