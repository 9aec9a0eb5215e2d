import { examples, type Register, repeatable } from '../command';
import type { Flags } from './decode';

export const decodeCommand: Register = (program) => {
  program
    .command('decode')
    .description('Print the points that a message gives, or the reasons why not; needs no server')
    .argument('<file>', "one message's body, or a whole Pub/Sub message; - is standard input")
    .option('--attribute <key=value>', 'set an attribute on the message; repeatable', repeatable)
    .option('--json', 'print the points, counts and faults as JSON')
    .addHelpText(
      'after',
      examples(
        'sluice decode message.json',
        'MESSAGE_MAPPING_FILE=mappings/tasmota.jsonata USAGE_FIELDS=energy_kwh:register TIME_ZONE=Europe/Paris \\',
        '  sluice decode sensor.json --attribute deviceId=plug-1',
      ),
    )
    .action(async (file: string, flags: Flags) => {
      const { decode } = await import('./decode.js');
      await decode(file, flags);
    });
};
