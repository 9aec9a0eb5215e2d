import { baseTierOf, type Tier } from '#readings';
import { windowStart } from './calendar';
import type { Point } from './memory-database';
import type { Request } from './memory-store';
import type { Scenario } from './scenario';
import { type Letter, POISON } from './traffic';

/** A point that took effect. `order` counts receipts and landings together. */
interface Landing {
  readonly order: number;
  readonly second: number | undefined;
  readonly values: readonly number[];
}

export type Complain = (check: string, detail: string) => void;

export const isPoisoned = ({ values }: Point): boolean => values.includes(POISON);

/** Watches one worker from outside, and holds it to the promises that concern it alone. */
export class Ledger {
  readonly receipts: { readonly order: number; readonly letter: Letter }[] = [];
  private order = 0;
  /** By tier, series key and minute. */
  private readonly landings = new Map<string, Landing[]>();
  /** By tier and series key: until when a write may still take effect. */
  private readonly busyUntilMs = new Map<string, number>();
  private readonly baseTier: Tier;
  /** By shard: the most by which any interval that ends at `atMs` exceeds rate × its length. */
  private readonly excess: { points: number; atMs: number }[] = [];

  constructor(
    private readonly scenario: Scenario,
    private readonly complain: Complain,
  ) {
    this.baseTier = baseTierOf(scenario.settings.layout);
  }

  received(letter: Letter): number {
    this.receipts.push({ order: ++this.order, letter });
    return this.order;
  }

  sent({ tier, points, sentAtMs }: Request, shard: number, openMs: number, wasHeld: boolean): void {
    const busy = this.busyUntilMs;
    const clash = points.find(({ key }) => (busy.get(`${tier} ${key}`) ?? 0) > sentAtMs + 1e-3);
    if (clash) this.complain('one-write', `two writes of ${clash.key} are open at tier ${tier}`);
    for (const { key } of points) busy.set(`${tier} ${key}`, sentAtMs + openMs);
    if (tier !== this.baseTier || wasHeld) return;

    const { rate } = this.scenario.settings;
    const excess = (this.excess[shard] ??= { points: 0, atMs: 0 });
    const leaked = ((sentAtMs - excess.atMs) / 1000) * rate;
    excess.points = Math.max(0, excess.points - leaked) + points.length;
    excess.atMs = sentAtMs;
    if (excess.points > rate * this.scenario.burstSeconds + 1 + 1e-3) {
      this.complain('rate', `${excess.points} points over the rate of ${rate} in one interval`);
    }
  }

  landed(tier: Tier, { key, minute, second, values }: Point): void {
    const landing = { order: ++this.order, second, values };
    this.landings.set(`${tier} ${key} ${minute}`, [...this.landingsOf(tier, key, minute), landing]);
  }

  /** Each value, or one received later, was stored since `since`, and then each tier in turn. */
  acked(point: Point, since: number, tiers: number): void {
    const { key, minute } = point;
    const { place, settings } = this.scenario;
    point.values.forEach((value, field) => {
      if (Number.isNaN(value)) return;
      let landing = this.landingsOf(this.baseTier, key, minute).find(
        ({ order, second, values }) =>
          order > since &&
          (second ?? 0) === (point.second ?? 0) &&
          (values[field] === value || this.cameLater(point, field, values[field], since)),
      );
      let tier = this.baseTier === 'journal' ? -1 : 0;
      while (landing && ++tier < tiers) {
        const below: number = landing.order;
        const start = windowStart(place, settings.layout.resolutions[tier].minutes, minute);
        landing = this.landingsOf(tier, key, start).find(({ order }) => order > below);
      }
      if (!landing) this.complain('ack', `${key} at ${minute} is acked but not in tier ${tier}`);
    });
  }

  private landingsOf(tier: Tier, key: string, minute: number): Landing[] {
    return this.landings.get(`${tier} ${key} ${minute}`) ?? [];
  }

  private cameLater({ key, minute }: Point, field: number, value: number, since: number): boolean {
    return this.receipts.some(
      ({ order, letter }) =>
        order > since &&
        letter.points.some(
          (p) => p.key === key && p.minute === minute && p.values[field] === value,
        ),
    );
  }
}
