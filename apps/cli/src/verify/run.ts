import { counted, SluiceError } from '#common';
import { layoutOf } from '#config';
import {
  checkMayRepair,
  MAINTENANCE_SETTINGS,
  misfitsOf,
  openShards,
  verify,
  type VerifyJob,
  VerifySummary,
} from '#maintenance';
import { countDevices, widened } from '#usage';
import { storeSettingsFor } from '../command';
import { warn, write } from '../output';
import { Progress } from '../progress';
import { rangeOf } from '../range-options';
import { VerifyReport, type VerifyOptions } from './report';

/** A repair that is killed between its write and its check could leave a stale rollup. */
function stopAtSignal(): AbortSignal {
  const aborter = new AbortController();
  const stop = (): void => {
    process.off('SIGINT', stop).off('SIGTERM', stop);
    console.error('\nFinishing the repair in hand. A second signal stops at once.');
    const problem = 'Interrupted. Run the same command again to repair the rest.';
    aborter.abort(new SluiceError('store-failed', problem));
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  return aborter.signal;
}

export async function runVerify(options: VerifyOptions): Promise<void> {
  const settings = await storeSettingsFor(MAINTENANCE_SETTINGS);
  const layout = layoutOf(settings);
  const asked = rangeOf(options, layout.zone);
  const { repair, yes: trustFunctions, device: only } = options;

  await openShards(settings, async (shards) => {
    const unstored = (await Promise.all(shards.map((shard) => shard.unstoredFields()))).flat();
    for (const detail of new Set(unstored.map(({ detail }) => detail))) warn(detail);
    const mismatches = misfitsOf(shards);
    mismatches.forEach(warn);
    if (repair) await checkMayRepair(shards);
    const range = widened(asked, shards[0].reader.coarsest);
    const progress = new Progress(
      await countDevices(
        shards.map(({ reader }) => reader),
        { range, only },
      ),
    );
    const summary = new VerifySummary();
    const report = new VerifyReport(layout, range, summary, options);
    const print = async (text: string): Promise<void> => {
      if (text === '') return;
      progress.clear();
      await write(text);
    };
    const job: VerifyJob = {
      range,
      only,
      repair,
      trustFunctions,
      summary,
      signal: repair ? stopAtSignal() : undefined,
      onProgress: (done) =>
        progress.update(done, counted(summary.counts.differences, 'difference')),
      onFindings: (findings, shard) => print(report.list(findings, shard)),
    };
    let complete = false;
    await print(report.opening());
    try {
      await verify(shards, job);
      complete = true;
    } finally {
      // This follows a failure too, so that the JSON is whole and what was repaired is told.
      await print(report.closing(complete));
    }
    if (summary.counts.points === 0) {
      const where = `${layout.resolutions[0].measurement} in ${settings.INFLUXDB_BUCKET}`;
      warn(`${where} holds nothing in this range${only ? ' for these devices' : ''}.`);
    }
    if (options.strict && mismatches.length > 0)
      throw new SluiceError(
        'bad-input',
        'Failed by --strict: the settings do not fit what is stored',
      );
    if (summary.remaining > 0 || (options.strict && summary.counts.events > 0))
      process.exitCode = 1;
  });
}
