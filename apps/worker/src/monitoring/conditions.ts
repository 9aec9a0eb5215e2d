import { counted, grouped, inWords } from '#common';
import { unwrittenIn } from '#jobs';
import type { Warning } from '#pipeline';
import { discardNotices } from '../config/pipeline-settings';
import { isPaused, type Signs, sumOverShards, totalLimitOf } from './state';

export interface Finding {
  readonly cause: string;
  /** Where the cause names a device or quotes a message, this is shown to a request that is not trusted. */
  readonly publicCause?: string;
  readonly remedy: string;
  /** For what happens rather than lasts: when it last did, by the wall clock. */
  readonly atMs?: number;
  /** Where that time is not known: how often it has happened. The time is then that of the last rise. */
  readonly count?: number;
}

export interface Condition {
  /** This labels a metric, on which alerts depend. */
  readonly name: string;
  readonly severity: 'critical' | 'warning' | 'notice';
  readonly title: string;
  /** It is no longer listed once it has not happened for this long. */
  readonly clearsAfterMs?: number;
  readonly find: (signs: Signs) => Finding | false | undefined;
}

type ConditionsByName = Record<string, Omit<Condition, 'name' | 'severity'>>;

/** Time that a write may take to start, beyond the flush interval, before the worker is stalled. */
const STALLED_AFTER_MS = 10_000;
/** A few bad messages in a row are chance, and a good one takes a moment to be stored. */
const ONLY_DEAD_LETTERS = { messages: 5, afterMs: 5000 };
/** A mapping may rightly skip most messages, and meters may report only now and then. */
const ONLY_SKIPPED = { messages: 5, afterMs: 30 * 60_000 };
const NO_MESSAGES_MS = 15 * 60_000;
const LIVE_BLOCKED_MS = 5000;
/** Meters that all report on the minute make a lag of some seconds, which is no fault. */
const LIVE_LATE_MS = 30_000;

const RESUMES = 'Messages wait in Pub/Sub, and the worker resumes by itself.';

const sentence = (text: string): string => (text.endsWith('.') ? text : `${text}.`);

/** Finds the dependencies with such a name that are down. One that hangs has a condition of its own. */
function down(names: RegExp, remedy: string, { hangs = false } = {}): Condition['find'] {
  return ({ dependencies }) => {
    const problems = dependencies
      .filter(({ name, hanging = false }) => names.test(name) && hanging === hangs)
      .flatMap(({ problem, starting }) => (problem && !starting ? sentence(problem) : []));
    return problems.length > 0 && { cause: [...new Set(problems)].join(' '), remedy };
  };
}

const hanging = (names: RegExp, remedy: string): Condition['find'] =>
  down(names, remedy, { hangs: true });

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
function remedyForLag(signs: Signs): string {
  const owed = sumOverShards(signs, (shard) => shard.pointsAwaitingRollups);
  if (owed > sumOverShards(signs, (shard) => shard.queuedPoints)) {
    return 'Most points wait for their rollups. Raise ROLLUP_CACHE_MB or INFLUXDB_READ_RATE, or add a worker if this one fills a core.';
  }
  const capped =
    signs.settings.INFLUXDB_TARGET_LATENCY_MS !== undefined ||
    signs.shards.some(({ backfillRate, effectiveRate }) => backfillRate < effectiveRate);
  const setting =
    capped && unwrittenIn(signs.lanes.backfill) > unwrittenIn(signs.lanes.live)
      ? 'BACKFILL_LEAK_RATE or INFLUXDB_TARGET_LATENCY_MS'
      : 'INFLUXDB_PUBSUB_MESSAGE_LEAK_RATE';
  return `This is expected for a while after a burst or an outage. If it lasts, raise ${setting} as far as InfluxDB allows, and reload.`;
}

/** A limit that a slowdown has lowered is fractional, and only a very low one needs its decimals. */
function limitInWords(signs: Signs): string {
  const limit = totalLimitOf(signs);
  return `${grouped(limit < 10 ? Number(limit.toPrecision(2)) : Math.round(limit))} points a second`;
}

function findDeadLetters({ outcomes, deadLetters, deadLettersWait }: Signs): Finding | undefined {
  if (!(deadLettersWait ?? deadLetters.length > 0)) return undefined;
  const count = outcomes['dead-lettered'];
  const since = count > 0 ? ` This worker has dead-lettered ${counted(count, 'message')}.` : '';
  const remedy =
    'See why with `sluice dead-letters list`, mend the cause, and run `sluice dead-letters retry`.';
  if (deadLettersWait)
    return { cause: `Dead letters wait, so totals may be short.${since}`, remedy };
  // A worker that cannot see them cannot see them retried either, so this fades with time.
  return { cause: `Totals may be short.${since}`, remedy, atMs: deadLetters[0].atMs };
}

const isLiveBlocked = ({ liveIsBehind, backlogs }: Signs): boolean =>
  liveIsBehind && (backlogs.main?.ageMs ?? 0) > LIVE_BLOCKED_MS;

/** Readings are not being stored. */
const CRITICAL: ConditionsByName = {
  'influxdb-hanging': {
    title: 'InfluxDB hangs',
    find: hanging(
      /^influxdb/,
      `Look at InfluxDB's load, memory and disk, and at the network to it. Stop heavy queries, or restart it. ${RESUMES}`,
    ),
  },
  'influxdb-failing': {
    title: 'InfluxDB fails',
    find: down(
      /^influxdb/,
      `Check that InfluxDB is running at that address, and read its log. \`sluice check\` tests the settings and rights. ${RESUMES}`,
    ),
  },
  'pubsub-hanging': {
    title: 'Pub/Sub hangs',
    find: hanging(
      /subscription$/,
      `Check the network, any proxy or firewall, and Google Cloud's status. ${RESUMES}`,
    ),
  },
  'pubsub-failing': {
    title: 'Pub/Sub fails',
    find: down(
      /subscription$/,
      `\`sluice check\` tests the subscription and the rights. ${RESUMES}`,
    ),
  },
  'dead-letters-unsaved': {
    title: 'Dead letters unsaved',
    find: down(
      /^dead-letters/,
      'Check the disk or topic that takes dead letters with `sluice check`. Bad messages stay unacked until they can be saved.',
    ),
  },
  'spillway-failing': {
    title: 'Spillway fails',
    find: down(
      /^spillway/,
      'Check the spillway and its subscription with `sluice check`. Until then, live readings can wait behind backfill.',
    ),
  },
  'only-dead-letters': {
    title: 'Only dead letters',
    find: ({ sinceStored: { deadLetters, ms }, heldMessages, deadLetters: latest }) =>
      deadLetters >= ONLY_DEAD_LETTERS.messages &&
      ms >= ONLY_DEAD_LETTERS.afterMs &&
      // Good messages may be held through an outage, while bad ones still pass.
      deadLetters > heldMessages && {
        cause: `The last ${counted(deadLetters, 'message')} were all dead-lettered. The latest was ${latest.at(0)?.reason}: ${latest.at(0)?.detail}.`,
        publicCause: `The last ${counted(deadLetters, 'message')} were all dead-lettered.`,
        remedy:
          'Try a message with `sluice decode`, mend the sender, the mapping or USAGE_FIELDS, and then run `sluice dead-letters retry`.',
      },
  },
  'only-skipped': {
    title: 'All skipped',
    find: ({ sinceStored: { skipped, ms }, outcomes, heldMessages }) =>
      skipped >= ONLY_SKIPPED.messages &&
      ms >= (outcomes.stored > 0 ? ONLY_SKIPPED.afterMs : ONLY_DEAD_LETTERS.afterMs) &&
      skipped > heldMessages && {
        cause: `${counted(skipped, 'message')} were skipped and acked in ${inWords(ms)}, and none was stored.`,
        remedy:
          'Skipped messages are gone. If that is not meant, stop the worker, and check MESSAGE_MAPPING_FILE or LINE_PROTOCOL_MEASUREMENT with `sluice decode`.',
      },
  },
  stalled: {
    title: 'Nothing moves',
    find: ({ stalledMs, settings }) =>
      stalledMs > STALLED_AFTER_MS + settings.ROLLUP_FLUSH_INTERVAL_MS && {
        cause: `Points are held and nothing is down, yet nothing has been written for over ${inWords(stalledMs)}.`,
        remedy:
          'Writes are held while `sluice delete` runs. Otherwise save /metrics and the log for a bug report, and restart the worker, which loses nothing.',
      },
  },
  'retention-ending': {
    title: 'Messages will expire',
    find: ({ subscribers }) => {
      const warning = subscribers.map(({ retention }) => retention.warning).find(Boolean);
      return warning !== undefined && causeAndRemedy(warning);
    },
  },
};

/** Readings are late, or a total may be wrong. */
const WARNINGS: ConditionsByName = {
  'live-blocked': {
    title: 'Live data waits',
    find: (signs) =>
      !signs.halted &&
      isLiveBlocked(signs) && {
        cause: `Backfill fills the subscription, so live readings wait behind it in Pub/Sub, for up to ${inWords(signs.liveLagMs)} so far.`,
        remedy:
          'Run `sluice setup` to make the spillway, which lets them pass. The worker finds it by itself, and `sluice check` says what else it needs.',
      },
  },
  'falling-behind': {
    title: 'Falling behind',
    find: (signs) =>
      !signs.halted &&
      signs.fallsBehind && {
        cause: `Inflow outruns the rate: twice in a row, it has taken over a minute to write what was published in one, at a limit of ${limitInWords(signs)}.`,
        remedy: remedyForLag(signs),
      },
  },
  'live-late': {
    title: 'Live data is late',
    find: (signs) =>
      signs.liveLagMs > LIVE_LATE_MS + signs.settings.ROLLUP_FLUSH_INTERVAL_MS &&
      !signs.halted &&
      !isLiveBlocked(signs) && {
        cause: `Live readings are ${inWords(signs.liveLagMs)} behind.`,
        remedy: remedyForLag(signs),
      },
  },
  'backfill-paused': {
    title: 'Backfill paused',
    find: (signs) =>
      isPaused(signs) && {
        cause:
          'BACKFILL_LEAK_RATE is 0, so only live readings are stored. Backfill waits in Pub/Sub.',
        remedy:
          "Raise or unset it and reload, before the backfill subscription's retention runs out.",
      },
  },
  'slowed-down': {
    title: 'Slowed down',
    find: (signs) =>
      !signs.halted &&
      signs.shards.some(({ rate, effectiveRate }) => effectiveRate < rate) && {
        cause: `InfluxDB was overloaded, so the limit is lowered to ${limitInWords(signs)}.`,
        remedy:
          'It climbs back by itself. If this is frequent, set INFLUXDB_TARGET_LATENCY_MS or lower the leak rate.',
      },
  },
  'redis-away': {
    title: 'Redis is away',
    find: down(/^redis/, 'Restart Redis, or check REDIS_URL. Nothing needs restoring.'),
  },
  'acks-failing': {
    title: 'Acks fail',
    clearsAfterMs: 60_000,
    find: ({ subscribers }) => {
      const count = subscribers.reduce((sum, { failedAcks }) => sum + failedAcks, 0);
      if (count === 0) return false;
      const cause = 'Pub/Sub has refused or lost acks, so stored messages may come again.';
      const remedy = 'See "Acks failed" in the log, and check the network and the quota.';
      return { cause, remedy, count };
    },
  },
  'no-messages': {
    title: 'No messages',
    find: ({ role, sinceLastMessageMs, heldMessages, halted }) =>
      role === 'active' &&
      sinceLastMessageMs > NO_MESSAGES_MS &&
      heldMessages === 0 &&
      !halted && {
        cause: `No message has come for ${inWords(sinceLastMessageMs)}.`,
        remedy:
          "Check the publishers, the subscription's topic and filter, and whether another environment pulls from it.",
      },
  },
  'dead-letters': {
    title: 'Dead letters',
    find: findDeadLetters,
  },
  'unset-clock': {
    title: 'Unset clock',
    find: ({ warnings }) => findingOf(warnings['unset-clock']),
  },
  'closed-windows': {
    title: 'Closed period differs',
    find: (signs) => {
      const count = sumOverShards(signs, (shard) => shard.closedWindows);
      if (count === 0) return false;
      const cause = `Later readings would change ${counted(count, 'window')} before CLOSED_BEFORE, which stayed as billed.`;
      const remedy = 'Run `sluice verify` over the closed period to see the difference.';
      return { cause, remedy, count };
    },
  },
};

/** These are worth knowing, and may be meant. */
const NOTICES: ConditionsByName = {
  // Leaving a key out may be meant, so this is only a notice.
  'unlisted-keys': {
    title: 'Numbers not stored',
    find: ({ warnings }) => findingOf(warnings['unlisted-keys']),
  },
  // A large fleet always has a meter that wraps or is swapped, so this is only a notice.
  'register-events': {
    title: 'Register events',
    find: ({ shards }) => {
      const counts = shards.flatMap(({ registerEvents }) => Object.values(registerEvents));
      const count = counts.reduce((sum, each) => sum + each, 0);
      if (count === 0) return false;
      const cause = `Registers fell, jumped, wrapped or had a gap ${counted(count, 'time')}, so some totals may not be what was used.`;
      const remedy = 'Before billing, list the meters and amounts with `sluice verify`.';
      return { cause, remedy, count };
    },
  },
  discarding: {
    title: 'Discarding',
    find: ({ settings, unsampledReadings, tooOldReadings }) =>
      discardNotices(settings).length > 0 && {
        cause: `${discardNotices(settings).join('. ')}. ${counted(unsampledReadings + tooOldReadings, 'reading')} discarded so far.`,
        remedy: 'In production, unset that, restart, and re-collect the gaps.',
      },
  },
};

const withSeverity = (severity: Condition['severity'], conditions: ConditionsByName): Condition[] =>
  Object.entries(conditions).map(([name, condition]) => ({ name, severity, ...condition }));

/**
 * All that can be wrong with a running worker, the gravest first. The status page lists these,
 * `sluice_condition_active` has a series for each, and alerts are built on that.
 */
export const CONDITIONS: readonly Condition[] = [
  ...withSeverity('critical', CRITICAL),
  ...withSeverity('warning', WARNINGS),
  ...withSeverity('notice', NOTICES),
];
