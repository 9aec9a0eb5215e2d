import { readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { Controller, Get, NotFoundException, Param, Res } from '@nestjs/common';
import type { Response } from 'express';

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

/** Serves the files of the status page and of a meter's page. */
@Controller()
export class PagesController {
  @Get()
  page(@Res() response: Response): Promise<void> {
    return send(response, join(FOLDER, 'index.html'));
  }

  @Get('meter')
  meterPage(@Res() response: Response): Promise<void> {
    return send(response, join(FOLDER, 'meter.html'));
  }

  @Get('assets/:name')
  asset(@Param('name') name: string, @Res() response: Response): Promise<void> {
    const path = ASSETS.get(name);
    if (path === undefined) throw new NotFoundException();
    return send(response, path);
  }
}
