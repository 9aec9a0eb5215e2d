import { systemClock } from '#common';
import { acquireAll, type Allowance } from '#leaky-bucket';
import {
  type Layout,
  MS_PER_MINUTE,
  resolutionOf,
  type Rows,
  type Tier,
  tiersOf,
  type Windows,
} from '#readings';
import {
  type Answer,
  type Call,
  compareDeviceIds,
  Connection,
  type End,
  type Periods,
  type QueryStore,
  type Range,
  type Selection,
  StoreError,
} from '#storage';
import { widened, windowsOf } from './range';

/** With a day of minutes each, this many devices make a reply of about two megabytes. */
export const DEVICES_PER_BATCH = 50;
/** The read rate counts series of the length that a worker reads, so a longer one costs more. */
const ROWS_PER_READ = 60;
/** InfluxDB adds up this many values for about the cost of reading one series. */
const VALUES_PER_READ = 2000;
/** This many failures take about 40 s of backoff, which outlasts a restart of InfluxDB. */
const MOST_FAILURES = 10;

/** The data that a command is about. */
export interface Scope {
  readonly range: Range;
  /** The devices, or undefined for all that are stored. */
  readonly only: readonly string[] | undefined;
}

export interface ReaderOptions {
  readonly queries: QueryStore;
  /** Paces the requests. Readers that share one keep to its rate between them. */
  readonly allowance: Allowance;
  /** Whether a device belongs on this shard. By default every device does. */
  readonly owns?: (deviceId: string) => boolean;
  /** Once it is aborted, no further request is made. */
  readonly signal?: AbortSignal;
  /** A request is given up after this many failures in a row. */
  readonly mostFailures?: number;
}

/** Reads one shard, no faster than the read rate allows, and through short outages. */
export class Reader {
  readonly queries: QueryStore;
  readonly layout: Layout;
  /** The minutes and the rollups. */
  readonly tiers: readonly number[];
  /** Those, and the journal if there is one. */
  readonly tiersWithJournal: readonly Tier[];
  readonly windows: readonly Windows[];
  readonly coarsest: Windows;
  readonly readAllowance: Allowance;
  readonly connection: Connection;
  readonly owns: (deviceId: string) => boolean;
  /** Devices that the last listing passed over, because they belong on another shard. */
  misplaced = 0;
  private keepMinutes: (number | undefined)[] | undefined;

  constructor(options: ReaderOptions) {
    const { queries, signal = new AbortController().signal, mostFailures } = options;
    this.queries = queries;
    this.layout = queries.layout;
    this.windows = windowsOf(this.layout);
    this.tiers = [...this.windows.keys()];
    this.tiersWithJournal = tiersOf(this.layout);
    this.coarsest = this.windows[this.tiers.length - 1];
    this.readAllowance = options.allowance;
    this.owns = options.owns ?? (() => true);
    this.connection = new Connection({
      clock: systemClock,
      signal,
      onFailure(failure, _, inARow) {
        if (failure.kind === 'misconfigured' || inARow >= (mostFailures ?? MOST_FAILURES))
          throw new StoreError(failure);
      },
    });
  }

  /** This shard's devices at any tier, or its share of `only`, in `compareDeviceIds` order. */
  async *deviceBatches({ range, only }: Scope, size = DEVICES_PER_BATCH): AsyncGenerator<string[]> {
    this.misplaced = 0;
    const ids = only
      ? [...new Set(only)].sort(compareDeviceIds)
      : this.queries.devices(this.tiersWithJournal, {
          range: widened(range, this.coarsest),
          attempt: (request) => this.paced(0, request),
        });
    const batch: string[] = [];
    for await (const id of ids) {
      // A node keeps its copies of moved devices until `sluice reshard --delete`.
      if (this.owns(id)) batch.push(id);
      else if (!only) this.misplaced++;
      if (batch.length === size) yield batch.splice(0);
    }
    if (batch.length > 0) yield batch;
  }

  /** Each series' first or last point. */
  async ends(selection: Selection<Tier>, end: End, count = 1): Promise<Answer[]> {
    const { deviceIds, range } = selection;
    if (deviceIds.length === 0 || range.from >= range.to) return [];
    return this.paced(deviceIds.length, () => this.queries.ends(selection, end, count));
  }

  /** Has the server work out some functions, and charges the read rate for what it went through. */
  async aggregate(
    selection: Selection<number | 'journal'>,
    calls: readonly Call[],
    periods: Periods,
  ): Promise<Answer[]> {
    const { tier, deviceIds } = selection;
    if (deviceIds.length === 0) return [];
    const answers = await this.paced(deviceIds.length, () =>
      this.queries.aggregate(selection, calls, periods),
    );
    const rowMinutes = resolutionOf(this.layout, tier).minutes;
    const mostValues = (answers.length * calls.length * periods.minutes) / rowMinutes;
    await this.pay(Math.floor(mostValues / VALUES_PER_READ + answers.length / ROWS_PER_READ));
    return answers;
  }

  /** Makes a request for some devices' points, and charges the read rate for all that it gives. */
  async pacedByRows<R extends Pick<Rows, 'minutes'>>(
    deviceIds: readonly string[],
    request: () => Promise<R[]>,
  ): Promise<R[]> {
    if (deviceIds.length === 0) return [];
    const runs = await this.paced(deviceIds.length, request);
    const cost = runs.reduce((sum, run) => sum + Math.ceil(run.minutes.length / ROWS_PER_READ), 0);
    await this.pay(cost - deviceIds.length);
    return runs;
  }

  /** The first minute of a range at which any of the tiers holds any of the devices, or Infinity. */
  async firstStored(
    tiers: readonly Tier[],
    deviceIds: readonly string[],
    { from, to }: Range,
  ): Promise<number> {
    let first = Infinity;
    for (const tier of tiers) {
      const range = { from, to: Math.min(to, first) };
      const found = await this.ends({ tier, deviceIds, range }, 'first');
      first = Math.min(first, ...found.map(({ minute }) => minute));
    }
    return first;
  }

  /** By tier, the oldest minute that retention keeps now, or undefined where the server does not tell. */
  async horizons(): Promise<(number | undefined)[]> {
    const { queries, tiers } = this;
    this.keepMinutes ??= await this.paced(0, () =>
      Promise.all(tiers.map((tier) => queries.keepMinutes(tier))),
    );
    const now = queries.nowMs() / MS_PER_MINUTE;
    return this.keepMinutes.map((kept) => (kept === undefined ? kept : Math.ceil(now - kept)));
  }

  /** InfluxDB 3 fails a query that opens many files, so nothing is looked for outside the range. */
  async listsOnlyTheRange(): Promise<boolean> {
    return !(await this.paced(0, () => this.queries.searchesHistory()));
  }

  /** The span in which to look for what came before and after a range. */
  async historyAround(range: Range): Promise<Range> {
    return (await this.listsOnlyTheRange()) ? range : { from: -Infinity, to: Infinity };
  }

  /** Makes a request that reads `series` series, until it succeeds or is given up. */
  paced<T>(series: number, request: () => Promise<T>): Promise<T> {
    return this.connection.retry('reads', request, () => this.pay(series));
  }

  private pay(reads: number): Promise<void> {
    return acquireAll(this.readAllowance, reads, this.connection.signal);
  }
}

export async function countDevices(readers: readonly Reader[], scope: Scope): Promise<number> {
  let count = 0;
  for (const reader of readers) {
    for await (const batch of reader.deviceBatches(scope)) count += batch.length;
  }
  return count;
}
