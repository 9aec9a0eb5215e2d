import { systemClock } from '#common';
import {
  closedBeforeOf,
  type InfluxSettings,
  layoutOf,
  type LayoutSettings,
  type Settings,
} from '#config';
import { describeStored, openNodes } from '#control';
import { JobBoard } from '#jobs';
import { Usage } from './service';
import { checkNodes, type NodeWithReader, readerMaker, unstoredFieldsOf } from './shards';
import type { DeadLetterPort, StoredState } from './read/source';

/** What holds for all the stored data is asked for at most this often, however many queries come. */
const REMEMBERED_MS = 2000;
/** Comparing the stored names with the settings costs more, and they change only while workers are stopped. */
const CHECKED_MS = 60_000;
const PARTLY_BUILT =
  'Not every rollup has been built under these settings, so some may keep an earlier meaning. `sluice verify` checks a range, and `sluice migrate` rebuilds them all';

export type UsageSettings = InfluxSettings &
  LayoutSettings &
  Partial<Pick<Settings, 'CLOSED_BEFORE'>>;

export interface OpenOptions {
  readonly deadLetters?: DeadLetterPort;
  /** A request to InfluxDB is given up after this many failures in a row. The default outlasts a restart. */
  readonly mostFailures?: number;
}

/** Gives the service over InfluxDB. It makes no request until it is asked something. */
export function openUsage(
  settings: UsageSettings,
  options: OpenOptions = {},
): { usage: Usage; close(): void } {
  const nodes = openNodes(settings);
  const { deadLetters, mostFailures } = options;
  const withReaders = readerMaker(nodes, settings);
  const check = remembered(() => checkNodes(nodes, settings), CHECKED_MS);
  const jobStores = nodes.map(({ jobs }) => jobs);
  const usage = new Usage({
    layout: layoutOf(settings),
    nowMs: () => nodes[0].store.nowMs(),
    readers: (signal) => withReaders({ signal, mostFailures }).map(({ reader }) => reader),
    state: remembered(() => check().then(() => readState(withReaders({ mostFailures }), settings))),
    jobs: remembered(() => new JobBoard(jobStores, () => undefined).unsettled()),
    deadLetters: deadLetters && {
      waiting: remembered(() => deadLetters.waiting()),
      of: (id) => deadLetters.of(id),
    },
  });
  return { usage, close: () => nodes.forEach(({ store }) => store.close()) };
}

/** Gives the same answer for a short while. A failure is not kept. */
function remembered<T>(ask: () => Promise<T>, ms = REMEMBERED_MS): () => Promise<T> {
  let answer: Promise<T> | undefined;
  let untilMs = 0;
  return () => {
    if (answer && systemClock.monotonicMs() < untilMs) return answer;
    untilMs = Infinity;
    answer = ask();
    answer.then(
      () => (untilMs = systemClock.monotonicMs() + ms),
      () => (untilMs = 0),
    );
    return answer;
  };
}

async function readState(
  nodes: readonly NodeWithReader[],
  settings: UsageSettings,
): Promise<StoredState> {
  const shards = await Promise.all(
    nodes.map(async (node) => {
      const [horizons, record, fields] = await Promise.all([
        node.reader.horizons(),
        node.reader.paced(0, () => describeStored(node.control)),
        unstoredFieldsOf(node),
      ]);
      return { horizons, record, fields };
    }),
  );
  const unstored = shards.flatMap(({ fields }) => fields);
  const notes = shards.flatMap(({ record }) => (record.partial ? PARTLY_BUILT : []));
  return {
    horizons: nodes[0].reader.tiers.map((tier) =>
      Math.max(...shards.map(({ horizons }) => horizons[tier] ?? -Infinity)),
    ),
    readsOnlyTheRange: await nodes[0].reader.listsOnlyTheRange(),
    misfits: [...new Set(shards.flatMap(({ record }) => record.problems))],
    isRecorded: shards.every(({ record }) => record.recorded && record.problems.length === 0),
    notes: [...new Set([...notes, ...unstored.map(({ detail }) => detail)])],
    unusableRollups: unstored.find(({ none }) => none)?.detail,
    meaningFrom: Math.max(...shards.map(({ record }) => record.meaningFrom)),
    bookingFrom: Math.max(...shards.map(({ record }) => record.bookingFrom)),
    closedBefore: closedBeforeOf({ CLOSED_BEFORE: undefined, ...settings }) ?? -Infinity,
    journalRisk: settings.journalRisk,
  };
}
