import type { Slice } from './store';

const HALF_LIFE_MS = 120_000;

/** Tells which columns most of the recent rows have a value in. */
export class CommonColumns {
  /** By column, the rows with a value minus those without. Older rows count for less. */
  private readonly balance: number[];
  private countedAtMs = 0;

  constructor(private readonly width: number) {
    this.balance = new Array<number>(width).fill(0);
  }

  count(slices: readonly Slice[], nowMs: number): void {
    const { width, balance } = this;
    if (width === 1) return;
    const fade = 0.5 ** ((nowMs - this.countedAtMs) / HALF_LIFE_MS);
    this.countedAtMs = nowMs;
    for (let column = 0; column < width; column++) {
      balance[column] *= fade;
      for (const { run, from, to } of slices) {
        for (let row = from; row < to; row++) {
          balance[column] += Number.isNaN(run.values[row * width + column]) ? -1 : 1;
        }
      }
    }
  }

  isCommon(column: number): boolean {
    return this.balance[column] >= 0;
  }
}
