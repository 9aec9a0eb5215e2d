import type { Clock } from '#common';
import { type Field, type JournalPoints, nanosecondsOf, type Rows, type Tier } from '#readings';
import {
  type Failure,
  type RecentMarks,
  type Slice,
  type Span,
  type Store,
  StoreError,
  type WriteVerdict,
} from '#storage';
import { MemoryDatabase, type Point } from './memory-database';

export interface Request {
  readonly kind: 'write' | 'read' | 'register' | 'mark' | 'look';
  readonly tier: Tier;
  readonly sentAtMs: number;
  /** Empty but for a write. */
  readonly points: readonly Point[];
  /** Empty but for a read of either kind. */
  readonly spans: readonly Span[];
}

/** What becomes of a request. Times count from its sending. */
export interface Fate {
  /** When it takes effect, which may be after a failure's reply. By default half way, or never if it fails. */
  readonly effectMs?: number;
  readonly replyMs?: number;
  /** The reply, whatever took effect. */
  readonly failure?: Failure;
  /** Which of a write's points take effect. By default all that are not refused. */
  readonly takes?: (point: Point, refused: boolean) => boolean;
}

const STORED: WriteVerdict = { kind: 'stored' };
const REFUSAL = { reason: 'point-refused', detail: 'the server refused a point' } as const;

/** One worker's connection to a `MemoryDatabase`. Assign to the public fields to inject faults. */
export class MemoryStore implements Store {
  readonly requests: Request[] = [];
  fateOf: (request: Request) => Fate | undefined = () => undefined;
  refuses: (tier: Tier, point: Point) => boolean = () => false;
  /** A larger write is answered with 413. */
  mostPoints = Infinity;
  /** The length of the journal's slots, if there is one. */
  slotSeconds: 1 | 60 = 60;
  /** They say for which registers 0 is a reading. */
  fields: readonly (Field | undefined)[] = [];
  /** By tier. */
  horizons: number[] = [];
  onStored: ((tier: Tier, point: Point) => void) | undefined;
  onReply: ((request: Request, reply: unknown) => void) | undefined;

  /** Replies come by `processClock`, so that a stalled or killed worker does not hear them. */
  constructor(
    private readonly clock: Clock,
    readonly database = new MemoryDatabase(),
    private readonly writer = 'writer',
    private readonly processClock = clock,
  ) {}

  write(tier: Tier, slices: readonly Slice[]): Promise<WriteVerdict> {
    const points = pointsOf(slices);
    if (points.length === 0) return Promise.resolve(STORED);
    const effect = ({ takes }: Fate): WriteVerdict => {
      if (points.length > this.mostPoints) return { kind: 'too-large' };
      let refusals = 0;
      for (const point of points) {
        const refused = this.refuses(tier, point);
        if (refused) refusals++;
        if (takes ? !takes(point, refused) : refused) continue;
        if (tier !== 'journal') this.database.put(tier, point);
        else this.database.journal.put(point, nanosecondsOf(this, runOf(point), 0));
        this.onStored?.(tier, point);
      }
      if (refusals === 0) return STORED;
      return { kind: 'refused', fault: REFUSAL, all: refusals === points.length };
    };
    return this.send('write', tier, points, [], effect);
  }

  read(tier: Tier, spans: readonly Span[]): Promise<Rows[]> {
    return this.send('read', tier, [], spans, () =>
      spans.map((span) => this.database.rows(tier, span)),
    );
  }

  readJournal(spans: readonly Span[]): Promise<JournalPoints[]> {
    return this.send('read', 'journal', [], spans, () =>
      spans.map((span) => this.database.journal.points(span)),
    );
  }

  readEnds(
    tier: number,
    field: number,
    end: 'first' | 'last',
    count: number,
    spans: readonly Span[],
  ): Promise<Rows[]> {
    const zeroCounts = tier > 0 || this.fields[field]?.mode !== undefined;
    return this.send('register', tier, [], spans, () =>
      spans.map((span) => {
        const valueAt = (minute: number) =>
          this.database.get(tier, span.series.key, minute)![field];
        const all = this.database
          .rows(tier, span)
          .minutes.filter((minute) => valueAt(minute) || (zeroCounts && valueAt(minute) === 0));
        const minutes = end === 'first' ? all.slice(0, count) : all.slice(-count);
        return { minutes, values: minutes.map(valueAt) };
      }),
    );
  }

  horizon(tier: Tier): Promise<number> {
    return Promise.resolve(this.horizons[Number(tier)] ?? -Infinity);
  }

  nowMs(): number {
    return this.clock.wallMs();
  }

  raiseMark(count: number): Promise<void> {
    return this.send('mark', 0, [], [], () =>
      this.database.mark(this.writer, count, this.clock.wallMs()),
    );
  }

  readMarks(seconds: number): Promise<RecentMarks> {
    return this.send('look', 0, [], [], () =>
      this.database.recentMarks(this.clock.wallMs() - seconds * 1000, this.writer),
    );
  }

  private send<T>(
    kind: Request['kind'],
    tier: Tier,
    points: readonly Point[],
    spans: readonly Span[],
    effect: (fate: Fate) => T,
  ): Promise<T> {
    const request = { kind, tier, sentAtMs: this.clock.monotonicMs(), points, spans };
    this.requests.push(request);
    const fate = this.fateOf(request) ?? {};
    const { failure, replyMs = 2, effectMs = failure ? Infinity : replyMs / 2 } = fate;
    let answer: T;
    if (effectMs < Infinity) this.clock.after(effectMs, () => (answer = effect(fate)));
    return new Promise((resolve, reject) => {
      this.processClock.after(replyMs, () => {
        this.onReply?.(request, failure ?? answer);
        if (failure && kind !== 'write') reject(new StoreError(failure));
        else resolve(failure ? (failure as T) : answer);
      });
    });
  }
}

const runOf = ({ key, minute, second = 0, publishedAtMs }: Point) => ({
  series: { key, deviceId: '' },
  minutes: [minute],
  seconds: [second],
  values: [],
  publishedAtMs,
});

/** A copy, as a request's body is. A row with no values makes no line. */
function pointsOf(slices: readonly Slice[]): Point[] {
  const points: Point[] = [];
  for (const { run, from, to } of slices) {
    const width = run.values.length / run.minutes.length;
    for (let row = from; row < to; row++) {
      const values = run.values.slice(row * width, (row + 1) * width);
      if (values.every(Number.isNaN)) continue;
      points.push({
        key: run.series.key,
        minute: run.minutes[row],
        ...(run.seconds && { second: run.seconds[row] }),
        values,
        ...(run.publishedAtMs && { publishedAtMs: run.publishedAtMs }),
      });
    }
  }
  return points;
}
