import { once } from 'node:events';
import {
  BadRequestException,
  Controller,
  Get,
  HttpException,
  Inject,
  NotFoundException,
  Post,
  Req,
  Res,
  ServiceUnavailableException,
  UseGuards,
} from '@nestjs/common';
import type { Request, Response } from 'express';
import { SluiceError } from '#common';
import { quote } from '#readings';
import type { CallOptions, Usage, UsageQuery } from '#usage';
import { SluiceUsage } from '../sluice-usage';
import type { UsageService } from '../usage/usage.service';
import { Access } from './access';

/** With this many queries waiting for their turn, another is refused. */
const MOST_WAITING = 32;
/** A client that takes none of its answer for this long is cut off, which frees its turn. */
const STALLED_CLIENT_MS = 30_000;

const HEADERS = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' };

/**
 * A URL's parameters, which the service checks. Express's own parser would silently drop all but
 * the first thousand.
 */
function parametersOf({ url }: Request): Record<string, string | string[]> {
  const parameters = new URLSearchParams(/\?.*/s.exec(url)?.[0]);
  const entries = [...new Set(parameters.keys())].map((name) => {
    const values = parameters.getAll(name);
    return [name, values.length > 1 ? values : values[0]] as const;
  });
  // A form sends the fields that were left empty too. An empty device must not mean every device.
  return Object.fromEntries(entries.filter(([name, value]) => value !== '' || name === 'device'));
}

const queryOf = (request: Request): UsageQuery => parametersOf(request) as unknown as UsageQuery;

/** The routes of docs/reference/openapi.yaml. */
@Controller()
@UseGuards(Access)
export class UsageController {
  constructor(@Inject(SluiceUsage) private readonly service: UsageService) {}

  @Get('usage')
  totals(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answer(response, (usage, call) => usage.totals(queryOf(request), call));
  }

  @Post('usage')
  postedTotals(@Req() request: Request, @Res() response: Response): Promise<void> {
    // To pass over a `device` in the URL would give the usage of every device.
    if (Object.keys(parametersOf(request)).length > 0)
      throw new BadRequestException('A POST takes its whole query as JSON, and none in the URL');
    return this.answer(response, (usage, call) => usage.totals(request.body as UsageQuery, call));
  }

  @Get('usage/gaps')
  gaps(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answer(response, (usage, call) => usage.gaps(queryOf(request), call));
  }

  @Get('usage/events')
  events(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answer(response, (usage, call) => usage.events(queryOf(request), call));
  }

  @Get('usage/versions')
  versions(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answer(response, (usage, call) => usage.versions(queryOf(request), call));
  }

  /** A path cannot hold the ids `.` and `..`, since clients resolve them. A parameter holds any. */
  @Get('usage/meter')
  meterByParameter(@Req() request: Request, @Res() response: Response): Promise<void> {
    const { id } = parametersOf(request);
    if (typeof id !== 'string') throw new BadRequestException('id: must be given, once');
    return this.answerMeter(id, response);
  }

  @Get('meters')
  meters(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answer(response, (usage, call) => usage.meters(parametersOf(request), call));
  }

  /** The id is all the rest of the path, so its slashes may be escaped or not. */
  @Get('meters/*id')
  meter(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answerMeter(decodeURIComponent(request.path.slice('/meters/'.length)), response);
  }

  private answerMeter(id: string, response: Response): Promise<void> {
    return this.answer(response, async (usage, call) => {
      const meter = await usage.meter(id, call);
      if (!meter) throw new NotFoundException(`No device ${quote(id)} is stored`);
      return meter;
    });
  }

  private async answer(
    response: Response,
    ask: (usage: Usage, call: CallOptions) => Promise<object>,
  ): Promise<void> {
    response.set(HEADERS);
    if (this.service.waiting >= MOST_WAITING) {
      response.set('Retry-After', '1');
      const message = 'Too many queries are waiting. Try again in a moment';
      throw new HttpException({ statusCode: 429, error: 'Too Many Requests', message }, 429);
    }
    const gone = new AbortController();
    response.once('close', () => gone.abort());
    // The turn lasts until the answer has been sent, so slow clients cannot pile answers up in memory.
    const send = async (usage: Usage, call: CallOptions): Promise<void> => {
      const body = JSON.stringify(await ask(usage, call));
      gone.signal.throwIfAborted();
      response.setTimeout(STALLED_CLIENT_MS).status(200).type('json').end(body);
      await once(gone.signal, 'abort');
    };
    try {
      await this.service.ask(send, { signal: gone.signal });
    } catch (error) {
      if (gone.signal.aborted) return;
      if (error instanceof SluiceError) throw new ServiceUnavailableException(error.message);
      if ((error as Error).name !== 'AbortError') throw error;
      throw new ServiceUnavailableException('The worker is stopping');
    }
  }
}
