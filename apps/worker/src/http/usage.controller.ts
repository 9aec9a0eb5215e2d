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
import { SluiceUsage } from '../usage/sluice-usage';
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
    return this.answerRows('totals', queryOf(request), response);
  }

  @Post('usage')
  postedTotals(@Req() request: Request, @Res() response: Response): Promise<void> {
    // To pass over a `device` in the URL would give the usage of every device.
    if (Object.keys(parametersOf(request)).length > 0)
      throw new BadRequestException('A POST takes its whole query as JSON, and none in the URL');
    return this.answerRows('totals', request.body as UsageQuery, response);
  }

  @Get('usage/gaps')
  gaps(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answerRows('gaps', queryOf(request), response);
  }

  @Get('usage/events')
  events(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answerRows('events', queryOf(request), response);
  }

  @Get('usage/versions')
  versions(@Req() request: Request, @Res() response: Response): Promise<void> {
    return this.answerRows('versions', queryOf(request), response);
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
    return this.answer(response, async (usage, call) => [
      JSON.stringify(await usage.meters(parametersOf(request), call)),
    ]);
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
      return [JSON.stringify(meter)];
    });
  }

  /** Rows are turned into JSON as they come. That takes far less memory, and no long pause at the end. */
  private answerRows(
    kind: 'totals' | 'gaps' | 'events' | 'versions',
    query: UsageQuery,
    response: Response,
  ): Promise<void> {
    return this.answer(response, async (usage, call) => {
      const pieces: Buffer[] = [];
      const takeRows = (rows: readonly object[]): void => {
        if (rows.length === 0) return;
        const comma = pieces.length > 0 ? ',' : '';
        pieces.push(Buffer.from(comma + JSON.stringify(rows).slice(1, -1)));
      };
      const { warnings } = await usage[kind](query, { ...call, takeRows });
      return ['{"rows":[', ...pieces, `],"warnings":${JSON.stringify(warnings)}}`];
    });
  }

  /** `ask` gives the pieces of the JSON. None is sent before all are there, since a query may yet be refused. */
  private async answer(
    response: Response,
    ask: (usage: Usage, call: CallOptions) => Promise<(string | Buffer)[]>,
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
      const pieces = await ask(usage, call);
      gone.signal.throwIfAborted();
      response.setTimeout(STALLED_CLIENT_MS).status(200).type('json');
      for (const piece of pieces) response.write(piece);
      response.end();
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
