import { type Layout, resolutionOf, type Tier } from '#readings';
import type { InfluxClient } from './client';
import type { Target } from './target';

/** One server, and where each tier is kept on it. `InfluxStore` implements it. */
export interface InfluxNode {
  readonly client: InfluxClient;
  readonly layout: Layout;
  targetOf(tier: Tier): Target;
}

/** One measurement on one server, whether or not it is a tier's. */
export interface InfluxMeasurement {
  readonly client: InfluxClient;
  readonly target: Target;
  readonly name: string;
  readonly deviceTag: string;
}

export function measurementIn(
  { client, layout }: InfluxNode,
  target: Target,
  name: string,
): InfluxMeasurement {
  return { client, target, name, deviceTag: layout.deviceTag };
}

export const measurementOf = (node: InfluxNode, tier: Tier): InfluxMeasurement =>
  measurementIn(node, node.targetOf(tier), resolutionOf(node.layout, tier).measurement);
