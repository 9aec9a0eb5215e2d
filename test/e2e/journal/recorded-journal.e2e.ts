import { reading } from '../../support/meters';
import { useRigs } from '../../support/suite';
import { store } from './journal-rig';

const newRig = useRigs({
  env: { ROLLUP_FLUSH_INTERVAL_MS: 20 },
  subscription: { expirationPolicy: {} },
});

test('commands with another JOURNAL name the one that the data is stored with', async () => {
  const rig = await newRig();
  await rig.startWorker({ JOURNAL: '1m' });
  await store(rig, reading('meter', 0, 10));
  const [check, retry] = await Promise.all([
    rig.sluice(['check']),
    rig.sluice(['dead-letters', 'retry', '--dry-run']),
  ]);
  expect(check.stdout).toMatch(/failed .*stored with JOURNAL 1m/);
  expect(retry.stderr).toMatch(/stored with JOURNAL 1m/);
});
