import { counted, grouped, inWords } from '#common';
import { unwrittenIn } from '#jobs';
import type { Warning } from '#pipeline';
import { type Dependency, isPaused, sumOverShards, totalLimitOf } from './state';
import type { Signs } from './signs';

/** `critical`: readings are not being stored. `warning`: they are late, or a total may be wrong. */
export type Severity = 'critical' | 'warning' | 'notice';

export interface Finding {
  readonly cause: string;
  /** Where the cause names a device or quotes a message, this is shown to a request that is not trusted. */
  readonly publicCause?: string;
  readonly remedy: string;
  /** For what happens rather than lasts: when it last did, by the wall clock. */
  readonly atMs?: number;
}

export interface Condition {
  /** This labels a metric, on which alerts depend. */
  readonly name: string;
  readonly severity: Severity;
  readonly title: string;
  readonly find: (signs: Signs) => Finding | false | undefined;
}

/** Time that a write may take to start, beyond the flush interval, before the worker is stalled. */
const STALLED_AFTER_MS = 10_000;
/** A few bad messages in a row are chance, and a good one takes a moment to be stored. */
const ONLY_DEAD_LETTERS = { messages: 5, afterMs: 5000 };
/** A mapping may rightly skip most messages, and meters may report only now and then. */
const ONLY_SKIPPED = { messages: 5, afterMs: 30 * 60_000 };
const NO_MESSAGES_MS = 15 * 60_000;
const ACKS_FAILING_MS = 60_000;
const LIVE_BLOCKED_MS = 5000;
/** Meters that all report on the minute make a lag of some seconds, which is no fault. */
const LIVE_LATE_MS = 30_000;

const RESUMES = 'Messages wait in Pub/Sub, and the worker resumes by itself.';

const sentence = (text: string): string => (text.endsWith('.') ? text : `${text}.`);

/** Finds the dependencies of some kinds that hang, or else those that fail in another way. */
function down(
  kinds: readonly string[],
  how: 'hanging' | 'failing',
  remedy: string,
): Condition['find'] {
  const matches = ({ name, hanging = false }: Dependency): boolean =>
    kinds.includes(name.split('/')[0]) && hanging === (how === 'hanging');
  return ({ state }) => {
    const problems = state.dependencies
      .filter((dependency) => matches(dependency) && !dependency.starting)
      .flatMap(({ problem }) => (problem ? sentence(problem) : []));
    return problems.length > 0 && { cause: [...new Set(problems)].join(' '), remedy };
  };
}

/** Splits a warning that is also logged, and whose last sentence is its remedy. */
function causeAndRemedy(warning: string): Finding {
  const end = warning.lastIndexOf('. ') + 1;
  return { cause: warning.slice(0, end), remedy: sentence(warning.slice(end).trim()) };
}

function findingOf(warning: Warning | undefined): Finding | undefined {
  if (!warning) return undefined;
  const { problem, count, deviceId, atMs } = warning;
  const { cause, remedy } = causeAndRemedy(problem);
  const publicCause = `Seen ${counted(count, 'time')}. The log has the details.`;
  if (deviceId === undefined) {
    return { cause: `${cause} Seen in ${counted(count, 'message')}.`, publicCause, remedy, atMs };
  }
  const times = count === 1 ? 'once,' : `${grouped(count)} times, last`;
  return { cause: `${cause} Seen ${times} from ${deviceId}.`, publicCause, remedy, atMs };
}

/** What would let more through, by where the points are waiting. */
function remedyForLag({ state, settings }: Signs): string {
  const owed = sumOverShards(state, (shard) => shard.pointsAwaitingRollups);
  if (owed > sumOverShards(state, (shard) => shard.queuedPoints)) {
    return 'Most points wait for their rollups. Raise ROLLUP_CACHE_MB or INFLUXDB_READ_RATE, or add a worker if this one fills a core.';
  }
  const capped =
    settings.hasLatencyTarget ||
    state.shards.some(({ backfillRate, effectiveRate }) => backfillRate < effectiveRate);
  const setting =
    capped && unwrittenIn(state.lanes.backfill) > unwrittenIn(state.lanes.live)
      ? 'BACKFILL_LEAK_RATE or INFLUXDB_TARGET_LATENCY_MS'
      : 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';
  return `This is expected for a while after a burst or an outage. If it lasts, raise ${setting} as far as InfluxDB allows, and reload.`;
}

/** A limit that a slowdown has lowered is fractional, and only a very low one needs its decimals. */
function limitInWords({ state }: Signs): string {
  const limit = totalLimitOf(state);
  return `${grouped(limit < 10 ? Number(limit.toPrecision(2)) : Math.round(limit))} points a second`;
}

function findDeadLetters({ state, latestDeadLetter, deadLettersWait }: Signs): Finding | undefined {
  if (!(deadLettersWait ?? latestDeadLetter)) return undefined;
  const count = state.outcomes['dead-lettered'];
  const since = count > 0 ? ` This worker has dead-lettered ${counted(count, 'message')}.` : '';
  const remedy =
    'See why with `sluice dead-letters list`, mend the cause, and run `sluice dead-letters retry`.';
  if (deadLettersWait)
    return { cause: `Dead letters wait, so totals may be short.${since}`, remedy };
  // A worker that cannot see them cannot see them retried either, so this fades with time.
  return { cause: `Totals may be short.${since}`, remedy, atMs: latestDeadLetter?.atMs };
}

const PUBSUB = ['subscription', 'backfill-subscription'];

/**
 * All that can be wrong with a running worker, the gravest first. The status page lists these,
 * `sluice_condition_active` has a series for each, and alerts are built on that.
 */
export const CONDITIONS: readonly Condition[] = [
  {
    name: 'influxdb-hanging',
    severity: 'critical',
    title: 'InfluxDB hangs',
    find: down(
      ['influxdb'],
      'hanging',
      `Look at InfluxDB's load, memory and disk, and at the network to it. Stop heavy queries, or restart it. ${RESUMES}`,
    ),
  },
  {
    name: 'influxdb-failing',
    severity: 'critical',
    title: 'InfluxDB fails',
    find: down(
      ['influxdb'],
      'failing',
      `Check that InfluxDB is running at that address, and read its log. \`sluice check\` tests the settings and rights. ${RESUMES}`,
    ),
  },
  {
    name: 'pubsub-hanging',
    severity: 'critical',
    title: 'Pub/Sub hangs',
    find: down(
      PUBSUB,
      'hanging',
      `Check the network, any proxy or firewall, and Google Cloud's status. ${RESUMES}`,
    ),
  },
  {
    name: 'pubsub-failing',
    severity: 'critical',
    title: 'Pub/Sub fails',
    find: down(
      PUBSUB,
      'failing',
      `\`sluice check\` tests the subscription and the rights. ${RESUMES}`,
    ),
  },
  {
    name: 'dead-letters-unsaved',
    severity: 'critical',
    title: 'Dead letters unsaved',
    find: down(
      ['dead-letters'],
      'failing',
      'Check the disk or topic that takes dead letters with `sluice check`. Bad messages stay unacked until they can be saved.',
    ),
  },
  {
    name: 'spillway-failing',
    severity: 'critical',
    title: 'Spillway fails',
    find: down(
      ['spillway'],
      'failing',
      'Check the spillway and its subscription with `sluice check`. Until then, live readings can wait behind backfill.',
    ),
  },
  {
    name: 'only-dead-letters',
    severity: 'critical',
    title: 'Only dead letters',
    find: ({ sinceStored: { deadLetters, ms }, state, latestDeadLetter }) =>
      deadLetters >= ONLY_DEAD_LETTERS.messages &&
      ms >= ONLY_DEAD_LETTERS.afterMs &&
      // Good messages may be held through an outage, while bad ones still pass.
      deadLetters > state.heldMessages && {
        cause: `The last ${counted(deadLetters, 'message')} were all dead-lettered. The latest was ${latestDeadLetter?.reason}: ${latestDeadLetter?.detail}.`,
        publicCause: `The last ${counted(deadLetters, 'message')} were all dead-lettered.`,
        remedy:
          'Try a message with `sluice decode`, mend the sender, the mapping or USAGE_FIELDS, and then run `sluice dead-letters retry`.',
      },
  },
  {
    name: 'only-skipped',
    severity: 'critical',
    title: 'All skipped',
    find: ({ sinceStored: { skipped, ms }, state }) =>
      skipped >= ONLY_SKIPPED.messages &&
      ms >= (state.outcomes.stored > 0 ? ONLY_SKIPPED.afterMs : ONLY_DEAD_LETTERS.afterMs) &&
      skipped > state.heldMessages && {
        cause: `${counted(skipped, 'message')} were skipped and acked in ${inWords(ms)}, and none was stored.`,
        remedy:
          'Skipped messages are gone. If that is not meant, stop the worker, and check MESSAGE_MAPPING_FILE or LINE_PROTOCOL_MEASUREMENT with `sluice decode`.',
      },
  },
  {
    name: 'stalled',
    severity: 'critical',
    title: 'Nothing moves',
    find: ({ stalledMs, settings }) =>
      stalledMs > STALLED_AFTER_MS + settings.flushIntervalMs && {
        cause: `Points are held and nothing is down, yet nothing has been written for over ${inWords(stalledMs)}.`,
        remedy:
          'Writes are held while `sluice delete` runs. Otherwise save /metrics and the log for a bug report, and restart the worker, which loses nothing.',
      },
  },
  {
    name: 'retention-ending',
    severity: 'critical',
    title: 'Messages will expire',
    find: ({ state }) => {
      const warning = state.subscribers.map(({ retention }) => retention.warning).find(Boolean);
      return warning !== undefined && causeAndRemedy(warning);
    },
  },
  {
    name: 'live-blocked',
    severity: 'warning',
    title: 'Live data waits',
    find: (signs) =>
      !signs.halted &&
      isLiveBlocked(signs) && {
        cause: `Backfill fills the subscription, so live readings wait behind it in Pub/Sub, for up to ${inWords(signs.liveLagMs)} so far.`,
        remedy:
          'Run `sluice setup` to make the spillway, which lets them pass. The worker finds it by itself, and `sluice check` says what else it needs.',
      },
  },
  {
    name: 'falling-behind',
    severity: 'warning',
    title: 'Falling behind',
    find: (signs) =>
      !signs.halted &&
      signs.fallsBehind && {
        cause: `Inflow outruns the rate: twice in a row, it has taken over a minute to write what was published in one, at a limit of ${limitInWords(signs)}.`,
        remedy: remedyForLag(signs),
      },
  },
  {
    name: 'live-late',
    severity: 'warning',
    title: 'Live data is late',
    find: (signs) =>
      signs.liveLagMs > LIVE_LATE_MS + signs.settings.flushIntervalMs &&
      !signs.halted &&
      !isLiveBlocked(signs) && {
        cause: `Live readings are ${inWords(signs.liveLagMs)} behind.`,
        remedy: remedyForLag(signs),
      },
  },
  {
    name: 'backfill-paused',
    severity: 'warning',
    title: 'Backfill paused',
    find: ({ state }) =>
      isPaused(state) && {
        cause:
          'BACKFILL_LEAK_RATE is 0, so only live readings are stored. Backfill waits in Pub/Sub.',
        remedy:
          "Raise or unset it and reload, before the backfill subscription's retention runs out.",
      },
  },
  {
    name: 'slowed-down',
    severity: 'warning',
    title: 'Slowed down',
    find: (signs) =>
      !signs.halted &&
      signs.state.shards.some(({ rate, effectiveRate }) => effectiveRate < rate) && {
        cause: `InfluxDB was overloaded, so the limit is lowered to ${limitInWords(signs)}.`,
        remedy:
          'It climbs back by itself. If this is frequent, set INFLUXDB_TARGET_LATENCY_MS or lower the leak rate.',
      },
  },
  {
    name: 'redis-away',
    severity: 'warning',
    title: 'Redis is away',
    find: down(['redis'], 'failing', 'Restart Redis, or check REDIS_URL. Nothing needs restoring.'),
  },
  {
    name: 'acks-failing',
    severity: 'warning',
    title: 'Acks fail',
    find: ({ failedAcks, wallMs }) =>
      wallMs - failedAcks.atMs < ACKS_FAILING_MS && {
        cause: 'Pub/Sub has refused or lost acks, so stored messages may come again.',
        remedy: 'See "Acks failed" in the log, and check the network and the quota.',
      },
  },
  {
    name: 'no-messages',
    severity: 'warning',
    title: 'No messages',
    find: ({ state, halted }) =>
      state.role === 'active' &&
      state.sinceLastMessageMs > NO_MESSAGES_MS &&
      state.heldMessages === 0 &&
      !halted && {
        cause: `No message has come for ${inWords(state.sinceLastMessageMs)}.`,
        remedy:
          "Check the publishers, the subscription's topic and filter, and whether another environment pulls from it.",
      },
  },
  {
    name: 'dead-letters',
    severity: 'warning',
    title: 'Dead letters',
    find: findDeadLetters,
  },
  {
    name: 'unset-clock',
    severity: 'warning',
    title: 'Unset clock',
    find: ({ state }) => findingOf(state.warnings['unset-clock']),
  },
  {
    name: 'closed-windows',
    severity: 'warning',
    title: 'Closed period differs',
    find: ({ closedWindows: { count, atMs } }) =>
      count > 0 && {
        cause: `Later readings would change ${counted(count, 'window')} before CLOSED_BEFORE, which stayed as billed.`,
        remedy: 'Run `sluice verify` over the closed period to see the difference.',
        atMs,
      },
  },
  {
    // Leaving a key out may be meant, so this is only a notice.
    name: 'unlisted-keys',
    severity: 'notice',
    title: 'Numbers not stored',
    find: ({ state }) => findingOf(state.warnings['unlisted-keys']),
  },
  {
    // A large fleet always has a meter that wraps or is swapped, so this is only a notice.
    name: 'register-events',
    severity: 'notice',
    title: 'Register events',
    find: ({ registerEvents: { count, atMs } }) =>
      count > 0 && {
        cause: `Registers fell, jumped, wrapped or had a gap ${counted(count, 'time')}, so some totals may not be what was used.`,
        remedy: 'Before billing, list the meters and amounts with `sluice verify`.',
        atMs,
      },
  },
  {
    name: 'discarding',
    severity: 'notice',
    title: 'Discarding',
    find: ({ settings: { discardNotices }, state }) =>
      discardNotices.length > 0 && {
        cause: `${discardNotices.join('. ')}. ${counted(state.unsampledReadings + state.tooOldReadings, 'reading')} discarded so far.`,
        remedy: 'In production, unset that, restart, and re-collect the gaps.',
      },
  },
];

function isLiveBlocked({ liveIsBehind, backlogs }: Signs): boolean {
  return liveIsBehind && (backlogs.main?.ageMs ?? 0) > LIVE_BLOCKED_MS;
}
