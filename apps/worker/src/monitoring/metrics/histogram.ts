export interface Sample {
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
  /** A histogram's `_bucket`, `_sum` or `_count`. */
  readonly suffix?: string;
}

/** Counts into a plain array: prom-client's own hashes its labels at every observation. */
export class Histogram {
  private readonly counts: Float64Array;
  private sumSeconds = 0;

  constructor(private readonly boundsSeconds: readonly number[]) {
    this.counts = new Float64Array(boundsSeconds.length + 1);
  }

  observe(elapsedMs: number): void {
    // Pub/Sub's clock can be ahead of this one, and a sum that falls would read as a restart.
    const seconds = elapsedMs > 0 ? elapsedMs / 1000 : 0;
    let index = 0;
    while (index < this.boundsSeconds.length && seconds > this.boundsSeconds[index]) index++;
    this.counts[index]++;
    this.sumSeconds += seconds;
  }

  samples(labels: Sample['labels']): Sample[] {
    let count = 0;
    const buckets = [...this.boundsSeconds, '+Inf'].map((bound, index) => ({
      suffix: '_bucket',
      labels: { ...labels, le: String(bound) },
      value: (count += this.counts[index]),
    }));
    return [
      ...buckets,
      { suffix: '_sum', labels, value: this.sumSeconds },
      { suffix: '_count', labels, value: count },
    ];
  }
}
