import { HttpException } from '@nestjs/common';
import type { NestExpressApplication } from '@nestjs/platform-express';
import type { NextFunction, Request, Response } from 'express';

/** This is room for the accounts of about 20,000 meters. */
const MOST_BODY_MIB = 2;

/** Takes every body as JSON, whatever its type, since `curl -d` calls its body a form. */
export function readBodies(app: NestExpressApplication): void {
  app.useBodyParser('json', { limit: MOST_BODY_MIB * 2 ** 20, type: () => true });
  // Left to Nest, a client's mistake would be logged as an error of the worker.
  app.use((error: Error & { status?: number }, _: Request, __: Response, next: NextFunction) => {
    const message = `The body must be JSON of at most ${MOST_BODY_MIB} MiB: ${error.message}`;
    next(new HttpException(message, error.status ?? 400));
  });
}
