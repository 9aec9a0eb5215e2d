import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { Controller, Get, Inject, NotFoundException, Param, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { Status } from '../monitoring/status';
import { Access } from './access';
import { concealStatus } from './conceal';

/** The compiler copies no assets, so this leads from the built file in dist/ to the sources. */
const FOLDER = join(__dirname, '../../../../../status-page');

const ASSETS = new Map([
  ...readdirSync(FOLDER).map((name) => [name, join(FOLDER, name)] as const),
  ['uplot.js', require.resolve('uplot/dist/uPlot.iife.min.js')],
  ['uplot.css', require.resolve('uplot/dist/uPlot.min.css')],
]);

/** The page shows text that devices sent, so it may load, run and contact nothing else. */
const HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
  ].join('; '),
  'X-Content-Type-Options': 'nosniff',
  'Cache-Control': 'no-cache',
};

async function send(response: Response, path: string): Promise<void> {
  const body = await readFile(path);
  response.set(HEADERS).type(extname(path)).send(body);
}

@Controller()
export class StatusController {
  constructor(
    @Inject(Status) private readonly status: Status,
    @Inject(Access) private readonly access: Access,
  ) {}

  @Get()
  page(@Res() response: Response): Promise<void> {
    return send(response, join(FOLDER, 'index.html'));
  }

  @Get('meter')
  meterPage(@Res() response: Response): Promise<void> {
    return send(response, join(FOLDER, 'meter.html'));
  }

  @Get('status.json')
  report(@Req() request: Request, @Res() response: Response): void {
    const report = this.status.report();
    response.set(HEADERS).json(this.access.trusts(request) ? report : concealStatus(report));
  }

  @Get('assets/:name')
  asset(@Param('name') name: string, @Res() response: Response): Promise<void> {
    const path = ASSETS.get(name);
    if (path === undefined) throw new NotFoundException();
    return send(response, path);
  }
}
