import { counted } from '#common';

const REDRAW_MS = 200;
const LOG_LINE_MS = 10_000;

/** On stderr: one line that is redrawn, or in a log a line now and then. */
export class ProgressLine {
  private shownAtMs = performance.now();
  private drawn = false;

  /** `describe` is called only when the line is due. */
  show(describe: () => string): void {
    const { stderr } = process;
    if (performance.now() - this.shownAtMs < (stderr.isTTY ? REDRAW_MS : LOG_LINE_MS)) return;
    this.shownAtMs = performance.now();
    this.clear();
    this.drawn = stderr.isTTY;
    const line = describe();
    stderr.write(this.drawn ? line.slice(0, (stderr.columns || 80) - 1) : `${line}\n`);
  }

  /** Call before printing anything else, and at the end. */
  clear(): void {
    if (this.drawn) process.stderr.write('\r\x1b[K');
    this.drawn = false;
  }
}

/** Keeps a line up to date by a timer, until the returned function is called. */
export function showProgress(describe: () => string): () => void {
  const line = new ProgressLine();
  const timer = setInterval(() => line.show(describe), REDRAW_MS / 2);
  return () => {
    clearInterval(timer);
    line.clear();
  };
}

/** How far a walk over a known number of devices has come. */
export class Progress extends ProgressLine {
  private readonly startMs = performance.now();

  constructor(private readonly devices: number) {
    super();
  }

  /** `devicesDone` may be fractional, while a long range is gone through. */
  update(devicesDone: number, note = ''): void {
    this.show(() => {
      const share = Math.min(1, devicesDone / this.devices || 0);
      const seconds = Math.ceil(((performance.now() - this.startMs) / 1000) * (1 / share - 1));
      const left = seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
      const done = `${Math.floor(share * 100)}% of ${counted(this.devices, 'device')}`;
      return [done, share > 0 && `about ${left} left`, note].filter(Boolean).join(', ');
    });
  }
}
