import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter, type NestExpressApplication } from '@nestjs/platform-express';
import { SluiceError } from '#common';
import type { LoadedSettings, SettingName } from '#config';
import { LiveSettings } from './config/live-settings';
import { tuneHeap } from './heap';
import { Access } from './http/access';
import { readBodies } from './http/body';
import { Lifecycle } from './config/lifecycle';
import { createLogger, nestLogger } from './logger';
import { WorkerModule } from './worker.module';

/**
 * Runs the worker as a process of its own, and returns the handler of its signals. `exit` ends the
 * process, and is given the error that stopped the worker, if there was one.
 */
export async function launch(
  loaded: LoadedSettings<SettingName>,
  exit: (error?: unknown) => never,
): Promise<(signal: NodeJS.Signals) => void> {
  tuneHeap();
  const { HTTP_HOST: host, HTTP_PORT: port, LOG_LEVEL, SHUTDOWN_TIMEOUT_SECONDS } = loaded.settings;
  const log = await createLogger(LOG_LEVEL);

  const stop = (error?: unknown): void => {
    setTimeout(() => {
      log.warn('Out of time to stop; what was not acked will be delivered again');
      exit(error);
    }, SHUTDOWN_TIMEOUT_SECONDS * 1000);
    void app
      .close()
      .then(
        () => log.info('Stopped'),
        (err: unknown) => log.warn({ err }, 'A step of the shutdown failed'),
      )
      .then(() => exit(error));
  };

  const app = await NestFactory.create<NestExpressApplication>(
    WorkerModule.forRoot({ loaded, logger: log, onFatal: stop }),
    new ExpressAdapter(),
    // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- Nest declares its options as a class
    {
      logger: nestLogger(log),
      abortOnError: false,
      bodyParser: false,
      forceCloseConnections: true,
    },
  );
  app.disable('x-powered-by');
  app.use(app.get(Access).demandToken);
  readBodies(app);
  const lifecycle = app.get(Lifecycle);
  process.on('uncaughtException', (error) => lifecycle.fail(error));
  await app.listen(port, host).catch((cause: unknown) => {
    const reason = (cause as Error).message;
    throw new SluiceError(
      'bad-settings',
      `Cannot listen (${reason}); change HTTP_PORT or HTTP_HOST`,
      { cause },
    );
  });
  log.info({ url: await app.getUrl() }, 'Serving the status page, /healthz, /readyz and /metrics');

  return (signal) => {
    if (signal === 'SIGHUP') {
      const settings = app.get(LiveSettings);
      // Whoever sent the signal is told what it did, however quiet the log is.
      log.level = 'info';
      settings.reload();
      log.level = settings.current.LOG_LEVEL;
    } else if (!lifecycle.stopping.aborted) {
      log.info({ signal }, 'Stopping');
      stop();
    }
  };
}
