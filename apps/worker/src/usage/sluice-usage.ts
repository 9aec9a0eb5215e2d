// An application that compiles with `"module": "commonjs"` cannot resolve `#` names in declarations.
import type { Meter, UsageAnswer } from '../../../../libs/usage/src/model/answer';

/** A question about usage. Each key means what the flag of `sluice export --totals` does. */
export interface UsageQuery {
  /** A date, a minute, or `today`, `yesterday`, `this-month` or `last-month`. */
  from: string;
  /** The end, which is not included. */
  to: string;
  /** Without it, the answer is about every device. */
  device?: string | string[];
  /** Cuts the range into periods, such as `15m`, `1h`, `1d` or `1mo`. */
  every?: string;
  /** Adds up the series that share these tags. `device` stands for the device. */
  groupBy?: string | string[];
  /** Gives the highest window of this length, such as `15m`, as a rate per hour. */
  peak?: string;
  /** Fills the gaps with estimates, and gives their amount beside each value. */
  estimate?: boolean;
  /** How often the devices report. By default each is judged by its own readings. */
  interval?: string;
  /** The one tier to read, such as `1m`. */
  resolution?: string;
  bands?: Tariff;
  /** Which account holds which meter. A time that is left out is open. */
  accounts?: { device: string; account: string; from?: string | null; to?: string | null }[];
}

/** The first band that matches wins, and the last has no conditions. */
export interface Tariff {
  timeZone?: string;
  holidays?: string[];
  bands: {
    name: string;
    months?: number[];
    days?: ('mon' | 'tue' | 'wed' | 'thu' | 'fri' | 'sat' | 'sun' | 'holiday')[];
    from?: string;
    to?: string;
  }[];
}

export interface UsageCallOptions {
  /** Once it is aborted, no more is read, and the call rejects with its reason. */
  readonly signal?: AbortSignal;
}

/**
 * Answers what meters used. Any provider of the application can inject it. A few calls run at once,
 * and the rest wait. A bad query rejects with Nest's `BadRequestException`, which names the cause.
 */
export abstract class SluiceUsage {
  abstract totals(query: UsageQuery, options?: UsageCallOptions): Promise<UsageAnswer>;

  /** The first ids that contain `q`, in any case. `limit` is 20 by default. */
  abstract meters(
    query?: { q?: string; limit?: number },
    options?: UsageCallOptions,
  ): Promise<string[]>;

  /** What is known of a device, or undefined if nothing is. */
  abstract meter(id: string, options?: UsageCallOptions): Promise<Meter | undefined>;
}
