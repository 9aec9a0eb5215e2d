import { styleText } from 'node:util';
import type { Second, Sender } from './flow';

/** The leak rate's bar is this long. */
const RATE_WIDTH = 12;
const COLUMN_WIDTH = RATE_WIDTH + 8;
const COLOURS = { large: 'magenta', small: 'yellow', live: 'cyan' } as const;

export const figure = (value: number): string => value.toLocaleString('en-US');

function bar({ outflow }: Second, sender: Sender, rate: number): string {
  const points = outflow[sender];
  if (points === 0) return ' '.repeat(COLUMN_WIDTH);
  const length = Math.min(RATE_WIDTH + 1, Math.max(1, Math.round((points / rate) * RATE_WIDTH)));
  const blocks = '█'.repeat(length).padEnd(RATE_WIDTH + 1);
  const coloured = process.stdout.isTTY && process.stdout.hasColors();
  return `${figure(points).padStart(6)} ${coloured ? styleText(COLOURS[sender], blocks) : blocks}`;
}

function columns(
  time: string,
  large: string,
  small: string,
  live: string,
  waiting: string,
  delay: string,
): string {
  const bars = large.padEnd(COLUMN_WIDTH) + small.padEnd(COLUMN_WIDTH);
  return `${time.padStart(5)} ${bars}${live.padStart(6)} ${delay.padStart(11)} ${waiting.padStart(9)}`;
}

export const HEADING = columns('', ' Large job', ' Small job', 'Live', 'Waiting', 'Live delay');

/** One line a second and no cursor movement, so that it reads the same in a log. */
export function row(elapsedSeconds: number, second: Second, rate: number): string {
  return columns(
    `${elapsedSeconds} s`,
    bar(second, 'large', rate),
    bar(second, 'small', rate),
    figure(second.outflow.live),
    figure(second.waiting),
    second.liveDelayMs === undefined ? '' : `${(second.liveDelayMs / 1000).toFixed(1)} s`,
  );
}
