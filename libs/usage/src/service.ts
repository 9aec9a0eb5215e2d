import { grouped, Turns, UsageError } from '#common';
import { formatMinute, MINUTES_PER_DAY, parseEdge } from '#readings';
import { isDoubt } from './inspect/warnings';
import { findMeters, type MetersQuery, seriesOfMeter } from './meter';
import type {
  Meter,
  ReadingVersion,
  UsageEvent,
  UsageGap,
  UsageRow,
  Warning,
} from './model/answer';
import { type NameOf, parseQuery, type Question, type UsageQuery } from './question/query';
import type { UsageSource } from './read/source';
import { Report, type ReportOptions } from './report';

/** An answer that is given whole, and not streamed, has at most this many rows. */
const MOST_ROWS = 100_000;
/** Each day of its range is looked at, which for a much longer one would hold up a worker's readings. */
const MOST_YEARS = 30;
/** A step of a device takes kilobytes while it is worked on, so queries of more steps run one at a time. */
const MOST_STEPS_SIDE_BY_SIDE = 5000;
/** A meter's gaps and events are given for this many days before today. */
const RECENT_DAYS = 7;

export interface CallOptions {
  /** Once it is aborted, no more is read, and the call rejects with its reason. */
  readonly signal?: AbortSignal;
}

interface RowsOptions extends CallOptions {
  /** Takes the rows in batches as they come, for a caller that keeps them in a smaller form. The answer then has none. */
  readonly takeRows?: (rows: readonly object[]) => void;
}

interface Listed<Row> {
  readonly rows: Row[];
  readonly warnings: Warning[];
}

function isLarge({ range, only, every, peak, bands }: Question): boolean {
  const lengths = [MINUTES_PER_DAY, every, peak, bands && 60];
  const stepMinutes = Math.min(...lengths.filter((length) => typeof length === 'number'));
  const steps = (range.to - range.from) / stepMinutes;
  return steps * (only?.length ?? Infinity) > MOST_STEPS_SIDE_BY_SIDE;
}

/**
 * Answers what meters used. The command line, HTTP and NestJS all ask this one service.
 *
 * A call rejects with a `UsageError` if its query is wrong or its answer would be too long, and with
 * an `InputError` if the stored data cannot answer it exactly. Both are the caller's to mend. Any
 * other `SluiceError` is a failure of InfluxDB, or of the settings.
 */
export class Usage {
  private readonly largeQueries = new Turns(1);

  constructor(
    private readonly source: UsageSource,
    private readonly mostRows = MOST_ROWS,
  ) {}

  /** Checks a query, and gives its answers as streams of any length. */
  async report(
    query: UsageQuery,
    options: ReportOptions & { nameOf?: NameOf } = {},
  ): Promise<Report> {
    const { source } = this;
    const question = parseQuery(query, source.layout, source.nowMs(), options.nameOf);
    return new Report(source, question, await source.state(), options);
  }

  totals(query: UsageQuery, options?: RowsOptions): Promise<Listed<UsageRow>> {
    return this.collect(query, options, (report) => report.totals());
  }

  gaps(query: UsageQuery, options?: RowsOptions): Promise<Listed<UsageGap>> {
    return this.collect(query, options, (report) => report.gaps());
  }

  events(query: UsageQuery, options?: RowsOptions): Promise<Listed<UsageEvent>> {
    return this.collect(query, options, (report) => report.events());
  }

  versions(query: UsageQuery, options?: RowsOptions): Promise<Listed<ReadingVersion>> {
    return this.collect(query, options, (report) => report.versions());
  }

  meters(query: MetersQuery = {}, { signal }: CallOptions = {}): Promise<string[]> {
    return findMeters(this.source.readers(signal), query);
  }

  /** What is known of a device, or undefined if it has neither readings nor dead letters. */
  async meter(id: string, options: CallOptions = {}): Promise<Meter | undefined> {
    const { source } = this;
    const { zone } = source.layout;
    const reader = source.readers(options.signal).find((one) => one.owns(id));
    if (id === '' || !reader) return undefined;
    const [series, deadLetters] = await Promise.all([
      seriesOfMeter(reader, id),
      source.deadLetters?.of(id) ?? [],
    ]);
    if (series.length === 0 && deadLetters.length === 0) return undefined;

    const today = parseEdge('today', zone, source.nowMs());
    const dayStart = (days: number): string =>
      formatMinute(today + days * MINUTES_PER_DAY + MINUTES_PER_DAY / 2, zone).slice(0, 10);
    const { horizons } = await source.state();
    // Retention may be shorter than the days that are looked back on.
    const keptDays = Math.floor((today - Math.min(...horizons)) / MINUTES_PER_DAY);
    const daysBack = (most: number): UsageQuery => ({
      device: id,
      from: dayStart(-Math.max(0, Math.min(most, keptDays))),
      to: dayStart(1),
    });
    const { rows, warnings } = await this.totals({ ...daysBack(1), every: '1d' }, options);
    const startsToday = ({ from }: { from?: string }): boolean =>
      from === formatMinute(today, zone);
    // A meter has no gaps from before its first reading.
    const isKnown = series.length > 0;
    return {
      device: id,
      timeZone: zone?.name ?? 'UTC',
      reporting: series.some(({ reporting }) => reporting),
      series,
      today: rows.filter(startsToday),
      yesterday: rows.filter((row) => !startsToday(row)),
      gaps: isKnown ? (await this.gaps(daysBack(RECENT_DAYS), options)).rows : [],
      events: (await this.events(daysBack(RECENT_DAYS), options)).rows,
      deadLetters,
      warnings: warnings.filter(isDoubt),
    };
  }

  private async collect<T extends object>(
    query: UsageQuery,
    options: RowsOptions | undefined,
    streamOf: (report: Report) => AsyncIterable<T[]>,
  ): Promise<Listed<T>> {
    const report = await this.report(query, options);
    const { from, to } = report.question.range;
    if (to - from > MOST_YEARS * 366 * MINUTES_PER_DAY) {
      throw new UsageError(
        `The range is longer than ${MOST_YEARS} years. Ask for a shorter one, or use \`sluice export\``,
      );
    }
    const rows: T[] = [];
    const read = async (): Promise<void> => {
      let count = 0;
      for await (const some of streamOf(report)) {
        count += some.length;
        if (count > this.mostRows) {
          throw new UsageError(
            `The answer would have over ${grouped(this.mostRows)} rows. Ask for a shorter range, longer periods or fewer devices, or use \`sluice export\``,
          );
        }
        if (options?.takeRows) options.takeRows(some);
        else for (const row of some) rows.push(row);
      }
    };
    const signal = options?.signal ?? new AbortController().signal;
    await (isLarge(report.question) ? this.largeQueries.run(signal, read) : read());
    return { rows, warnings: report.warnings };
  }
}
