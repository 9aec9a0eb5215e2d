import { Registry } from 'prom-client';
import { DEFINITIONS, type Values } from './metric-definitions';
import type { Monitor } from './monitor';

/** Lists each series as the values of its labels, and its own value. */
function seriesIn(values: Values, labels: string[] = []): [string[], number][] {
  if (typeof values === 'number') return [[labels, values]];
  return Object.entries(values).flatMap(([label, inner]) => seriesIn(inner, [...labels, label]));
}

/**
 * Gives the metrics in Prometheus's text format. The pipeline keeps its own counts, so counters and
 * gauges exist only for a scrape. The global registry is left to the application that imports Sluice.
 */
export function scrape(monitor: Monitor): Promise<string> {
  const registry = new Registry();
  registry.registerMetric(monitor.events.publishToStored);
  registry.registerMetric(monitor.events.writeDuration);
  const now = monitor.now();
  for (const { Type, name, help, labelNames, read } of DEFINITIONS) {
    const metric = new Type({ name: `sluice_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, value] of seriesIn(read(now))) metric.labels(...labels).inc(value);
  }
  return registry.metrics();
}
