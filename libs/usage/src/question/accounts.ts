import { z } from 'zod';
import { UsageError } from '#common';
import { formatMinute, parseBoundary, quote, type Zone } from '#readings';
import type { Range } from '#storage';
import { overlap, overlaps } from '../read/range';

export const ACCOUNTS = z.array(
  z.strictObject({
    device: z.string().min(1, 'must not be empty'),
    account: z.string().min(1, 'must not be empty'),
    from: z.string().nullish(),
    to: z.string().nullish(),
  }),
);

/** The time for which an account holds a meter. The empty account holds what no other does. */
export interface Tenancy extends Range {
  readonly account: string;
}

/** Which account holds which meter, and when. */
export class Accounts {
  private readonly byDevice = new Map<string, Tenancy[]>();

  /** Throws a `UsageError` if a time is wrong, or if two entries hold a meter at once. */
  constructor(entries: z.output<typeof ACCOUNTS>, zone: Zone | undefined) {
    for (const { device, account, from, to } of entries) {
      const entry = `the account ${quote(account)} of the device ${quote(device)}`;
      const edge = (text: string | null | undefined, open: number): number => {
        try {
          return text ? parseBoundary(text, zone) : open;
        } catch (cause) {
          throw new UsageError(`in ${entry}, ${(cause as Error).message}`, { cause });
        }
      };
      const tenancy = { account, from: edge(from, -Infinity), to: edge(to, Infinity) };
      if (tenancy.from >= tenancy.to) {
        throw new UsageError(`${entry} must end after it begins, since the end is not included`);
      }
      if (!this.byDevice.get(device)?.push(tenancy)) this.byDevice.set(device, [tenancy]);
    }
    for (const [device, tenancies] of this.byDevice) {
      tenancies.sort((a, b) => a.from - b.from || 0);
      const clash = tenancies.findIndex((one, at) => at > 0 && one.from < tenancies[at - 1].to);
      if (clash < 0) continue;
      const [earlier, later] = tenancies.slice(clash - 1);
      const since = Number.isFinite(later.from) ? ` at ${formatMinute(later.from, zone)}` : '';
      throw new UsageError(
        `${quote(earlier.account)} and ${quote(later.account)} both hold the device ${quote(device)}${since}; end one where the other begins`,
      );
    }
  }

  /** The devices that some account holds during a range. */
  devicesIn(range: Range): string[] {
    const held = [...this.byDevice].filter(([, all]) => all.some((one) => overlaps(one, range)));
    return held.map(([device]) => device);
  }

  /** Cuts a range where a device changes hands. The result covers all of the range. */
  tenanciesOf(device: string, range: Range): Tenancy[] {
    const cut: Tenancy[] = [];
    let reached = range.from;
    for (const tenancy of this.byDevice.get(device) ?? []) {
      if (!overlaps(tenancy, range)) continue;
      const { from, to } = overlap(tenancy, range);
      if (from > reached) cut.push({ account: '', from: reached, to: from });
      cut.push({ account: tenancy.account, from, to });
      reached = to;
    }
    if (reached < range.to) cut.push({ account: '', from: reached, to: range.to });
    return cut;
  }
}
