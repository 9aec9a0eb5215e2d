interface Sample {
  readonly atMs: number;
  readonly value: number;
}

/** The latest values of one figure, reaching back at least `keptMs` once there are enough. */
export class Recent {
  private readonly samples: Sample[] = [];

  constructor(private readonly keptMs: number) {}

  get oldest(): Sample {
    return this.samples[0];
  }

  add(atMs: number, value: number): void {
    this.samples.push({ atMs, value });
    while (this.samples.length > 1 && this.samples[1].atMs <= atMs - this.keptMs) {
      this.samples.shift();
    }
  }

  /** The highest value after `fromMs` and up to `toMs`, or 0 if there is none. */
  peak(fromMs: number, toMs: number): number {
    const within = this.samples.filter(({ atMs }) => atMs > fromMs && atMs <= toMs);
    return Math.max(0, ...within.map(({ value }) => value));
  }
}
