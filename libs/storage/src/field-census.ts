import type { Slice } from './store';

const HALF_LIFE_MS = 120_000;

/** Tells which columns most of the recent rows have a value in. */
export class FieldCensus {
  /** By column: the rows with a value, less those without, both fading with time. */
  private readonly lead: number[];
  private countedAtMs = 0;

  constructor(private readonly width: number) {
    this.lead = new Array<number>(width).fill(0);
  }

  count(slices: readonly Slice[], nowMs: number): void {
    const { width, lead } = this;
    if (width === 1) return;
    const fade = 0.5 ** ((nowMs - this.countedAtMs) / HALF_LIFE_MS);
    this.countedAtMs = nowMs;
    for (let column = 0; column < width; column++) {
      lead[column] *= fade;
      for (const { run, from, to } of slices) {
        for (let row = from; row < to; row++) {
          lead[column] += Number.isNaN(run.values[row * width + column]) ? -1 : 1;
        }
      }
    }
  }

  isUsual(column: number): boolean {
    return this.lead[column] >= 0;
  }
}
