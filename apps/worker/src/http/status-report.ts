import { hostname } from 'node:os';
import { withoutServersWords } from '#influx';
import { isUnfinished, type JobTracker } from '#jobs';
import type { Monitor } from '../monitoring/monitor';
import { type Dependency, isPaused, sumOverShards } from '../monitoring/state';

/** Unfinished jobs are listed first, and are all shown. Of the others, only the latest few are. */
const MOST_ENDED_JOBS = 5;
const NOT_SHOWN = 'The device and the message are shown only with HTTP_TOKEN, or on loopback.';

/** InfluxDB's errors can quote a device's id and its readings. */
export const concealProblem = (dependency: Dependency): Dependency => ({
  ...dependency,
  problem: dependency.problem && withoutServersWords(dependency.problem),
});

/** Gives what the page draws. It changes with the page, so other programs should use `/metrics`. */
export function statusReport(monitor: Monitor, tracker: JobTracker, isTrusted: boolean): object {
  // One sample keeps the figures and the conditions in step. Sampling ends with the shutdown's start.
  const now = monitor.isStopping ? monitor.now() : monitor.latest;
  const { settings, conditions, dependencies, deadLetters } = now;
  const { known, problem: jobsProblem } = tracker;
  const jobs = known.slice(0, known.filter(isUnfinished).length + MOST_ENDED_JOBS);
  // Only these four keys may hold device ids or the text of messages.
  const details = isTrusted
    ? { conditions, dependencies, deadLetters, jobsProblem }
    : {
        conditions: conditions.map((condition) => ({
          ...condition,
          cause: condition.publicCause ?? withoutServersWords(condition.cause),
        })),
        dependencies: dependencies.map(concealProblem),
        deadLetters: deadLetters.map(({ reason, count, messageId, atMs }) => {
          return { reason, count, messageId, atMs, detail: NOT_SHOWN };
        }),
        jobsProblem: jobsProblem && withoutServersWords(jobsProblem),
      };
  return {
    ...details,
    nowMs: Date.now(),
    uptimeMs: process.uptime() * 1000,
    host: hostname(),
    subscription: settings.PUBSUB_SUBSCRIPTION,
    influxBucket: settings.INFLUXDB_BUCKET,
    usesStandby: settings.STANDBY,
    role: now.role,
    stopping: monitor.isStopping,
    halted: now.halted,
    paused: isPaused(now),
    configuredRate: sumOverShards(now, (shard) => shard.rate),
    // With no cap this is infinite, which JSON gives as null.
    backfillRate: sumOverShards(now, (shard) => shard.backfillRate),
    pointsAwaitingRollups: sumOverShards(now, (shard) => shard.pointsAwaitingRollups),
    fleetWorkers: now.fleet?.workers,
    capacityPoints: now.capacityPoints,
    lanes: now.lanes,
    backlogs: now.backlogs,
    drain: now.drain,
    liveLagMs: now.liveLagMs,
    outcomes: now.outcomes,
    sinceLastMessageMs: now.sinceLastMessageMs,
    jobs,
    jobsLeftOut: known.length - jobs.length,
    history: monitor.history.columns(performance.now()),
  };
}
