import type { Env, Rig, Worker } from '../../support';
import { range, reading, thisMinute } from '../../support/meters';
import { useRigs } from '../../support/suite';
import { store } from './journal-rig';

const newRig = useRigs({
  env: { ROLLUP_FLUSH_INTERVAL_MS: 20 },
  subscription: { expirationPolicy: {} },
});

/** One meter corrects a minute, and another sends six equal deltas in it. */
async function replaceMinutes(rig: Rig) {
  const minute = thisMinute() - 60;
  const deltas = range(6).map((n) => ({ deviceId: 'fast', timestamp: minute + n * 10, usage: 5 }));
  await store(rig, reading('mended', 0, 10, minute), reading('mended', 0, 1, minute), ...deltas);
}

const replaced = (worker: Worker) =>
  Promise.all(
    ['other-value', 'several-readings'].map((cause) =>
      worker.metric('sluice_replaced_readings_total', { cause }),
    ),
  );

async function warningsOfCheck(rig: Rig, env?: Env) {
  const { stdout } = await rig.sluice(['check', '--json'], { env });
  const findings: { status: string; detail: string }[] = JSON.parse(stdout).findings;
  return findings.filter(({ status }) => status === 'warning').map(({ detail }) => detail);
}

describe('without the journal that its traffic needs', () => {
  test('a worker counts replaced minutes and names the setting, as check does for a second writer', async () => {
    const rig = await newRig();
    const worker = await rig.startWorker();
    await replaceMinutes(rig);
    expect(await replaced(worker)).toEqual([1, 5]);
    expect(await worker.logged(/Set JOURNAL=1m/)).toMatchObject({ deviceId: 'mended' });
    expect(await worker.logged(/Set JOURNAL=1s/)).toMatchObject({ deviceId: 'fast' });

    const now = Math.floor(Date.now() / 1000);
    const marks = (group: string, writer: string, ...secondsAgo: number[]) =>
      rig.influx.write(
        rig.database,
        secondsAgo.map(
          (ago) => `usage_writers,group=${group},writer=${writer} count=1i ${now - ago}`,
        ),
      );
    // A restart, a repair and a worker with other devices are no second writer.
    await marks('default', 'before', 400, 300);
    await marks('*', 'repair', 390, 310);
    await marks('elsewhere', 'partition', 390, 310);
    expect(await warningsOfCheck(rig)).toEqual([]);
    await marks('default', 'beside', 350, 250);
    expect(await warningsOfCheck(rig)).toEqual([expect.stringMatching(/side by side.*JOURNAL=1m/)]);
  });

  test('a worker with JOURNAL=1m names 1s for deltas, and takes a correction quietly', async () => {
    const rig = await newRig();
    const worker = await rig.startWorker({ JOURNAL: '1m' });
    await replaceMinutes(rig);
    expect(await replaced(worker)).toEqual([0, 5]);
    await worker.logged(/Set JOURNAL=1s/);
    expect(worker.logs.filter(({ deviceId }) => deviceId === 'mended')).toEqual([]);

    // These have the rig's own settings, which leave the journal out.
    const [check, retry] = await Promise.all([
      rig.sluice(['check']),
      rig.sluice(['dead-letters', 'retry', '--dry-run']),
    ]);
    expect(check.stdout).toMatch(/failed .*stored with JOURNAL 1m/);
    expect(retry.stderr).toMatch(/stored with JOURNAL 1m/);
  });
});
