import { EVENT_KINDS } from '#readings';
import { reading } from '../../support/meters';
import { REGISTER_CASES } from '../../support/register-cases';
import { useRigs } from '../../support/suite';

const newRig = useRigs({ env: { ROLLUP_FLUSH_INTERVAL_MS: 20 } });

test('a running worker books what real meters do, at every resolution', async () => {
  const options = [...new Set(REGISTER_CASES.map((meter) => meter.options))];
  const fieldOf = (option: string) => `e${options.indexOf(option)}`;
  const rig = await newRig();
  await rig.startWorker({
    USAGE_FIELDS: options.map((option) => `${fieldOf(option)}:register${option}`).join(),
    ROLLUP_INTERVALS: '2m,1h',
  });
  // Readings come one by one, so that each excursion is booked before it returns.
  const turns = [0, 1, 2, 3, 4, 5, 6, 7, 102, 103, Infinity];
  for (const [turn, from] of turns.slice(0, -1).entries()) {
    const bodies = REGISTER_CASES.flatMap(({ name, readings, options: option }) =>
      readings.slice(from, turns[turn + 1]).map((value, at) => ({
        ...reading(name, from + at, undefined),
        [fieldOf(option)]: value,
      })),
    );
    await rig.publish(bodies);
    await rig.allAcked();
  }

  for (const measurement of ['usage_2m', 'usage_1h']) {
    const rows = await rig.query(`SELECT sum(*) FROM ${measurement} GROUP BY device_id`);
    const totals = REGISTER_CASES.map(({ name, options: option }) => [
      name,
      rows.find((row) => row.device_id === name)?.[`sum_${fieldOf(option)}`],
    ]);
    expect(totals).toEqual(
      REGISTER_CASES.map(({ name, total }) => [name, expect.closeTo(total, 6)]),
    );
  }
  const stored = await rig.query('SELECT * FROM usage_events');
  const kindsOf = (name: string, option: string) =>
    stored
      .filter((row) => row.device_id === name)
      .flatMap((row) => EVENT_KINDS[Number(row[`${fieldOf(option)}_kind`]) - 1] ?? []);
  expect(REGISTER_CASES.map(({ name, options: option }) => [name, kindsOf(name, option)])).toEqual(
    REGISTER_CASES.map(({ name, events }) => [name, events]),
  );
  expect(await rig.query("SELECT e0 FROM usage_1m WHERE device_id='a dip'")).toMatchObject(
    [20000, 20000.1, 300, 20000.3, 20000.4].map((e0) => ({ e0 })),
  );
});
