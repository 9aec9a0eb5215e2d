import { examples, type Register } from '../command';

export const testCommand: Register = (program) => {
  program
    .command('test')
    .summary('run replay cases, and compare what is stored with what they expect')
    .description(
      'Replays each case through a worker, on the emulator at PUBSUB_EMULATOR_HOST and the InfluxDB at INFLUXDB_URL. It makes its own topics and databases there, and removes them afterwards. A case is a folder with messages* files and expected.lp, and optionally settings.env, replay-options.txt and expected-dead-letters.txt.',
    )
    .argument('<dir...>', 'a case, or a folder of cases')
    .option('--update', 'write the expected files from what is stored')
    .addHelpText('after', examples('sluice test test/cases', 'sluice test test/cases/new --update'))
    .action(async (folders: string[], { update = false }: { update?: boolean }) => {
      const { runTests } = await import('./run.js');
      await runTests(folders, update);
    });
};
