import {
  checkRepairIsSafe,
  Verifier,
  VERIFY_SETTINGS,
  type VerifyJob,
  VerifySummary,
} from '#maintenance';
import { checkFields, checkLayout, countDevices, widened, withShards } from '#usage';
import { counted, SluiceError } from '#common';
import { layoutOf } from '#config';
import { storeSettingsFor } from '../command';
import { warn, write } from '../output';
import { Progress } from '../progress';
import { rangeOf } from '../range-options';
import { Report, type VerifyOptions } from './report';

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
  const settings = await storeSettingsFor(VERIFY_SETTINGS);
  const layout = layoutOf(settings);
  const asked = rangeOf(options, layout.zone);
  const { repair, yes: trustFunctions, device: only } = options;

  await withShards(settings, async (readers) => {
    (await checkFields(readers)).forEach(warn);
    const mismatches = await checkLayout(readers);
    mismatches.forEach(warn);
    if (repair) await Promise.all(readers.map(checkRepairIsSafe));
    const range = widened(asked, readers[0].coarsest);
    const progress = new Progress(await countDevices(readers, { range, only }));
    const summary = new VerifySummary();
    const report = new Report(layout, range, summary, options);
    const print = async (text: string): Promise<void> => {
      if (text === '') return;
      progress.clear();
      await write(text);
    };
    const job: VerifyJob = {
      settings,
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
      for (const reader of readers) await new Verifier(reader, job).verify();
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
