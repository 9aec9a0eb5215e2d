import { examples, type Register } from '../command';

export const checkCommand: Register = (program) => {
  program
    .command('check')
    .summary('validate the settings and try each connection and permission')
    .description(
      'Validates the settings, prints them with their origin, and tries each connection and permission. It takes no message and stores no point. Exits 1 if a check fails.',
    )
    .option('--json', 'report as JSON')
    .addHelpText('after', examples('APP_ENV=production sluice check'))
    .action(async (options: { json?: boolean }) => {
      const { runCheck } = await import('./run.js');
      await runCheck(options);
    });
};
