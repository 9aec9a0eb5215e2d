import { Command, InvalidArgumentError, Option } from 'commander';
import { simulateHistory } from './history';
import { describeFailure, simulate } from './simulation';
import { type Condition, CONDITIONS } from './world';

interface Flags {
  seeds: number;
  from: number;
  seed?: number;
  without?: Condition[];
  ignore?: string[];
  keepGoing?: boolean;
  history?: boolean;
}

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('Give a whole number, such as 500.');
  return Number(text);
}

async function run({
  seeds,
  from,
  seed,
  without,
  ignore,
  keepGoing,
  history,
}: Flags): Promise<void> {
  const [first, count] = seed === undefined ? [from, seeds] : [seed, 1];
  const trace = seed === undefined ? undefined : console.log;
  const flags = Object.entries({ without, ignore })
    .map(([name, values]) => (values ? ` --${name} ${values.join(' ')}` : ''))
    .join('');
  const startMs = performance.now();
  const seconds = (): string => ((performance.now() - startMs) / 1000).toFixed(1);
  const runsWith = new Map<string, number>();
  let done = 0;
  let failures = 0;
  while (done < count && (keepGoing || failures === 0)) {
    const at = first + done;
    // A history takes several times as long as a run of the pipeline, so only some seeds have one.
    const stored =
      history || (!trace && at % 10 === 0) ? await simulateHistory(at, trace) : undefined;
    const { violation, events = {} } = history
      ? {}
      : await simulate(at, { without, ignore, trace });
    for (const failure of [violation && describeFailure(at, violation, flags), stored?.violation]) {
      if (!failure) continue;
      failures++;
      console.log(failure);
    }
    for (const event of [...Object.keys(events), ...(stored?.met ?? [])]) {
      runsWith.set(event, (runsWith.get(event) ?? 0) + 1);
    }
    if (++done % 10_000 === 0 && done < count) console.log(`${done} seeds, ${seconds()} s`);
  }
  const reached = [...runsWith].sort().map(([event, runs]) => `${event} ${runs}`);
  console.log(`Runs with each event: ${reached.join(', ')}`);
  console.log(`${done} seeds from ${first} in ${seconds()} s: ${failures} failed`);
  process.exitCode = failures > 0 ? 1 : 0;
}

void new Command('simulate')
  .description(
    'Runs the real pipeline under seeded faults on a fake clock, and checks its promises.',
  )
  .option('--seeds <count>', 'how many seeds to run', wholeNumber, 100_000)
  .option('--from <seed>', 'the first seed', wholeNumber, 1)
  .option('--seed <seed>', 'run this seed alone, and print all that happens', wholeNumber)
  .addOption(
    new Option('--without <condition...>', 'let a condition be broken').choices(CONDITIONS),
  )
  .option('--ignore <check...>', 'leave out a check, by the name that a failure gives')
  .option(
    '--history',
    'run only the histories of expiry, closing, deleting, repairing and migrating',
  )
  .option('--keep-going', 'do not stop at the first failure')
  .action(run)
  .parseAsync();
