import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Rig, Worker } from '../../test/support';

const BANDS = { bands: [{ name: 'peak', from: '08:00', to: '20:00' }, { name: 'off-peak' }] };
/** Both jobs have sent a day of these meters. */
const METERS = ['meter-1', 'meter-2', 'meter-3'];

/** Prints a bill by bands for the days that the jobs sent, and gives the address of a meter's page. */
export async function bill(rig: Rig, worker: Worker, from: string, to: string): Promise<string> {
  writeFileSync(join(rig.cwd, 'bands.json'), JSON.stringify(BANDS));
  const devices = METERS.flatMap((id) => ['--device', id]);
  const args = [
    'export',
    '--totals',
    '--from',
    from,
    '--to',
    to,
    '--bands',
    'bands.json',
    ...devices,
  ];
  const { code, stdout, stderr } = await rig.sluice(args);
  if (code !== 0) throw new Error(`sluice export failed:\n${stderr}`);
  console.log(
    `\nA bill for the two days, where ${BANDS.bands[0].from} to ${BANDS.bands[0].to} is peak:`,
  );
  console.log(`\n$ sluice ${args.join(' ')}\n${stdout.trimEnd()}`);
  return `${worker.url}/meter?id=${METERS[0]}`;
}
