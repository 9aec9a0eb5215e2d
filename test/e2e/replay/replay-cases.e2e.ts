// Each folder of test/cases is a test. See docs/replay-tests.md.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from '../../support';
import { caseNames } from '../../support/replay-case/folder';
import { runCase } from '../../support/replay-case/run';
import { useRigs } from '../../support/suite';

const CASES = join(__dirname, '../../cases');
const newRig = useRigs({ pubsub: 'any' });

it.each(caseNames(CASES))('%s', async (name) => {
  const differences = await runCase(await newRig(), join(CASES, name));
  if (differences !== '') throw new Error(differences);
});

it('shows each way in which a case can differ', async () => {
  const folder = tempDir('case');
  const files = {
    'settings.env': ['INFLUXDB_BUCKET=not_the_rigs'],
    'messages.ndjson': [
      '{"deviceId": "a b", "timestamp": "2025-07-01T10:00:00Z", "usage": 1}',
      '{"deviceId": "a b", "timestamp": "2025-07-01T10:01:00Z", "usage": 2}',
      '{"deviceId": "a b", "timestamp": "2025-07-01T10:02:00Z", "usage": "high"}',
    ],
    'expected.lp': [
      '\uFEFF# As saved on Windows.',
      'usage_1m,device_id=a\\ b usage=1.5 2025-07-01T10:00Z',
      'usage_1m,device_id=a\\ b usage=3 1751364120',
      'usage_5m,device_id=a\\ b usage=3,samples=2 2025-07-01T10:00Z',
    ],
    'expected-dead-letters.txt': ['bad-value: low'],
  };
  for (const [name, lines] of Object.entries(files)) {
    writeFileSync(join(folder, name), lines.join('\r\n'));
  }

  expect((await runCase(await newRig(), folder)).split('\n')).toEqual([
    'expected.lp differs (- expected, + found):',
    '- usage_1m,device_id=a\\ b usage=1.5 2025-07-01T10:00Z',
    '+ usage_1m,device_id=a\\ b usage=1 2025-07-01T10:00Z',
    '+ usage_1m,device_id=a\\ b usage=2 2025-07-01T10:01Z',
    '- usage_1m,device_id=a\\ b usage=3 2025-07-01T10:02Z',
    '- usage_5m,device_id=a\\ b samples=2,usage=3 2025-07-01T10:00Z',
    '+ usage_5m,device_id=a\\ b samples=2i,usage=3 2025-07-01T10:00Z',
    'expected-dead-letters.txt differs (- expected, + found):',
    '- bad-value: low',
    expect.stringMatching(/^\+ bad-value: .*high/),
  ]);
});
