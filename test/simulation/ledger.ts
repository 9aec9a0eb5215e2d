import { baseTierOf, tiersOf, type Tier } from '#readings';
import { windowStart } from './calendar';
import type { Point } from './memory-database';
import type { Request } from './memory-store';
import type { Scenario } from './scenario';
import { type Letter, POISON } from './traffic';

/** A point that took effect. `order` counts receipts and landings together. */
interface Landing {
  readonly order: number;
  readonly values: readonly number[];
}

export type Complain = (check: string, detail: string) => void;

export const isPoisoned = ({ values }: Point): boolean => values.includes(POISON);

/** Watches one worker from outside, and holds it to the promises that concern it alone. */
export class Ledger {
  readonly receipts: { readonly order: number; readonly letter: Letter }[] = [];
  private order = 0;
  /** By tier, series key and minute. */
  private readonly landings: Record<number, Map<string, Map<number, Landing[]>>> = {};
  /** By tier and series key: until when a write may still take effect. */
  private readonly busyUntilMs: Record<number, Map<string, number>> = {};
  private readonly baseTier: Tier;
  /** By shard: the most by which any interval that ends at `atMs` exceeds rate × its length. */
  private readonly excess: { points: number; atMs: number }[] = [];

  constructor(
    private readonly scenario: Scenario,
    private readonly complain: Complain,
  ) {
    this.baseTier = baseTierOf(scenario.settings.layout);
    for (const tier of ['hints', ...tiersOf(scenario.settings.layout)]) {
      this.landings[tier] = new Map();
      this.busyUntilMs[tier] = new Map();
    }
  }

  received(letter: Letter): number {
    this.receipts.push({ order: ++this.order, letter });
    return this.order;
  }

  sent({ tier, points, sentAtMs }: Request, shard: number, openMs: number): void {
    const busy = this.busyUntilMs[tier];
    const clash = points.find(({ key }) => (busy.get(key) ?? 0) > sentAtMs + 1e-3);
    if (clash) this.complain('one-write', `two writes of ${clash.key} are open at tier ${tier}`);
    for (const { key } of points) busy.set(key, sentAtMs + openMs);
    if (tier !== this.baseTier) return;

    const { rate } = this.scenario.settings;
    const excess = (this.excess[shard] ??= { points: 0, atMs: 0 });
    const leaked = ((sentAtMs - excess.atMs) / 1000) * rate;
    excess.points = Math.max(0, excess.points - leaked) + points.length;
    excess.atMs = sentAtMs;
    if (excess.points > rate * this.scenario.burstSeconds + 1 + 1e-3) {
      this.complain('rate', `${excess.points} points over the rate of ${rate} in one interval`);
    }
  }

  landed(tier: Tier, { key, minute, values }: Point): void {
    let series = this.landings[tier].get(key);
    if (!series) this.landings[tier].set(key, (series = new Map<number, Landing[]>()));
    const landing = { order: ++this.order, values };
    if (!series.get(minute)?.push(landing)) series.set(minute, [landing]);
  }

  /** Each value, or one received later, was stored since `since`, and then each tier in turn. */
  acked(point: Point, since: number, tiers: number): void {
    const { key, minute } = point;
    const { place, settings } = this.scenario;
    point.values.forEach((value, field) => {
      if (Number.isNaN(value)) return;
      let landing = this.landingsOf(this.baseTier, key, minute).find(
        ({ order, values }) =>
          order > since &&
          (values[field] === value || this.cameLater(point, field, values[field], since)),
      );
      let tier = this.baseTier === 'journal' ? -1 : 0;
      while (landing && ++tier < tiers) {
        const below: number = landing.order;
        const start = windowStart(
          place,
          settings.layout.resolutions[tier].minutes,
          Math.floor(minute),
        );
        landing = this.landingsOf(tier, key, start).find(({ order }) => order > below);
      }
      if (!landing) this.complain('ack', `${key} at ${minute} is acked but not in tier ${tier}`);
    });
  }

  private landingsOf(tier: Tier, key: string, minute: number): Landing[] {
    return this.landings[tier].get(key)?.get(minute) ?? [];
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
