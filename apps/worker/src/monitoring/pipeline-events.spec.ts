import { systemClock } from '#common';
import { PipelineEvents } from './pipeline-events';

async function liveSeriesAfter(...sincePublishMs: number[]) {
  const events = new PipelineEvents([], systemClock);
  for (const ms of sincePublishMs) events.stored('live', ms);
  const { values } = await events.publishToStored.get();
  return Object.fromEntries(
    values
      .filter(({ labels }) => labels.lane === 'live')
      .map(({ labels, metricName, value }) => [
        'le' in labels ? labels.le : metricName!.split('_').at(-1),
        value,
      ]),
  );
}

test('buckets are in seconds and cumulative, and a bound belongs to its own bucket', async () => {
  expect(await liveSeriesAfter(250, 250, 1000, 8500)).toMatchObject({
    '0.25': 2,
    '1': 3,
    '+Inf': 4,
    sum: 10,
    count: 4,
  });
});

test('a publish time ahead of the clock, or none, counts as no wait', async () => {
  expect(await liveSeriesAfter(-5000, NaN)).toMatchObject({ '0.25': 2, sum: 0, count: 2 });
});
