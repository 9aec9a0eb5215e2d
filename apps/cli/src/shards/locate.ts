import { shardsOf } from '#config';
import { examples, type Register, settingsFor } from '../command';
import { printJson } from '../output';

export const locateCommand: Register = (program) => {
  program
    .command('locate')
    .summary('name the shard that holds a device')
    .description(
      'Prints the name and address of the shard where INFLUXDB_SHARDS places a device. It asks no server, so the device need not exist.',
    )
    .argument('<device>', 'a device id')
    .option('--json', 'report as JSON')
    .addHelpText('after', examples('sluice locate meter-1'))
    .action(async (device: string, { json }: { json?: true }) => {
      const shards = shardsOf(settingsFor(['INFLUXDB_URL', 'INFLUXDB_SHARDS']));
      const { Ring } = await import('#control');
      const shard = new Ring(shards.map(({ name }) => name)).locate(device);
      const [{ url }] = shards.filter(({ name }) => name === shard);
      if (json) printJson({ device, shard, url });
      else console.log(`${shard} ${url}`);
    });
};
