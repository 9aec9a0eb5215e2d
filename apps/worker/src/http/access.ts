import { createHash, timingSafeEqual } from 'node:crypto';
import {
  type CanActivate,
  type ExecutionContext,
  ForbiddenException,
  Inject,
  Injectable,
} from '@nestjs/common';
import type { NextFunction, Request, Response } from 'express';
import { LiveSettings } from '../config/live-settings';

/** The paths that need no token. Any other does, so a new route is guarded from the start. */
const OPEN_PATHS = /^\/(|meter|healthz|readyz|metrics|assets\/[^/]+)$/;
const LOOPBACK = /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i;

/** Digests are all of one length, so comparing them tells nothing of a token's length either. */
const digestOf = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Decides who may use the worker's port. As a guard, it keeps a route for those who are trusted. */
@Injectable()
export class Access implements CanActivate {
  constructor(@Inject(LiveSettings) private readonly live: LiveSettings) {}

  /** Whether a request may be shown usage, device ids and the text of messages. */
  trusts({ headers }: Request): boolean {
    const { HTTP_TOKEN: token, HTTP_HOST: address } = this.live.current;
    if (token === undefined) {
      // A web site can point a name of its own at 127.0.0.1, and only `Host` gives that away.
      return LOOPBACK.test(address) && LOOPBACK.test(headers.host?.replace(/:\d+$/, '') ?? '');
    }
    const given = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1] ?? '';
    return timingSafeEqual(digestOf(given), digestOf(token));
  }

  /** This is Express middleware, so that it runs before a body is read. */
  readonly demandToken = (request: Request, response: Response, next: NextFunction): void => {
    const isOpen = this.live.current.HTTP_TOKEN === undefined || OPEN_PATHS.test(request.path);
    if (isOpen || this.trusts(request)) {
      next();
      return;
    }
    response.status(401).set('WWW-Authenticate', 'Bearer').json({
      statusCode: 401,
      error: 'Unauthorized',
      message: "Send the worker's HTTP_TOKEN in the header Authorization: Bearer",
    });
  };

  canActivate(context: ExecutionContext): true {
    if (this.trusts(context.switchToHttp().getRequest())) return true;
    throw new ForbiddenException(
      'Without HTTP_TOKEN, usage is served only by a worker that listens on loopback, to a request for localhost. Set HTTP_TOKEN',
    );
  }
}
