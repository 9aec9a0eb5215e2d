import { counted, grouped, SluiceError, systemClock, UsageError } from '#common';
import { type ImportChoices, Outbox, Pacer, type Scheduled } from '#import';
import { CLIENT_SETTINGS, createClient, Publisher } from '#pubsub';
import { settingsFor } from '../command';
import { showProgress } from '../progress';
import { confirm } from './terminal';

interface Destination {
  /** `projects/PROJECT/topics/NAME` */
  readonly name: string;
  /** Throws unless it is the emulator or the user agrees. Contacts nothing. */
  approve(total: number): Promise<void>;
  publish(messages: AsyncIterable<Scheduled>, total: number): Promise<void>;
}

const EMULATOR_TIMEOUT_MS = 10_000;
const SERVICE_TIMEOUT_MS = 60_000;
const EXIT_GRACE_MS = 200;

export function destinationOf(
  topic: string,
  { yes, rate, shiftToNow, job }: ImportChoices & { yes?: boolean },
): Destination {
  const settings = topic.includes('/')
    ? {
        ...settingsFor(CLIENT_SETTINGS.filter((name) => name !== 'PUBSUB_PROJECT_ID')),
        PUBSUB_PROJECT_ID: topic.split('/')[1],
      }
    : settingsFor(CLIENT_SETTINGS);
  const project = settings.PUBSUB_PROJECT_ID;
  const shortName = topic.replace(/.*\//, '');
  const isEmulator = settings.PUBSUB_EMULATOR_HOST !== undefined;

  return {
    name: `projects/${project}/topics/${shortName}`,

    async approve(total) {
      if (isEmulator) return;
      const what = `${counted(total, 'message')} to topic ${shortName} of Google Cloud project ${project}`;
      if (yes) {
        console.error(`Publishing ${what}`);
      } else if (!process.stdin.isTTY) {
        throw new UsageError(
          `This would publish ${what}, and there is no terminal to ask on; give --yes, or set PUBSUB_EMULATOR_HOST for the emulator`,
        );
      } else if (!(await confirm(`Publish ${what}?`))) {
        throw new SluiceError('bad-input', 'Cancelled; nothing was published');
      }
    },

    async publish(messages, total) {
      const client = createClient(settings);
      const timeoutMs = isEmulator ? EMULATOR_TIMEOUT_MS : SERVICE_TIMEOUT_MS;
      const publisher = new Publisher(client, topic, { timeoutMs });
      const outbox = new Outbox((message) => publisher.publish(message));
      const progress = (): string => `${grouped(outbox.confirmed)} of ${counted(total, 'message')}`;
      const endProgress = showProgress(() => `Published ${progress()}`);
      try {
        const pacer = new Pacer(systemClock, { rate });
        let sent = 0;
        for await (const { message, dueMs } of messages) {
          await pacer.wait(dueMs, outbox.failed);
          await outbox.send(message);
          // The first is confirmed by now. A run that publishes nothing leaves the job's id free.
          if (sent++ === 0 && job !== undefined)
            await (await import('./job.js')).announceJob(job, total);
        }
        await outbox.flush();
      } catch (cause) {
        const again = shiftToNow
          ? 'Another run would shift them to other minutes.'
          : 'The same readings can be sent again without counting twice.';
        const newId = job !== undefined && outbox.confirmed > 0 ? ' Give --job a new id.' : '';
        throw new SluiceError(
          'pubsub-failed',
          `${(cause as Error).message}\n${progress()} confirmed. ${again}${newId}`,
          { cause },
        );
      } finally {
        endProgress();
        await client.close();
        // The client's retry timers outlive it, and would keep a failed run from ending.
        if (outbox.failed.aborted) setTimeout(() => process.exit(1), EXIT_GRACE_MS).unref();
      }
    },
  };
}
