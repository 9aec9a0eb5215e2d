import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Child, type Env } from './child';
import { tempDir } from './files';
import { namedBy, type Program } from './programs';
import type { PubSubServer } from './pubsub';

/** Telegraf is used only where TEST_TELEGRAF names its binary. */
export const findTelegraf = (): Program | undefined => namedBy('TEST_TELEGRAF');

/** Starts Telegraf on a local Pub/Sub. Its configuration may use the variables in `env`. */
export function startTelegraf(args: readonly string[], pubsub: PubSubServer, env: Env = {}): Child {
  const telegraf = findTelegraf();
  if (!telegraf) throw new Error("Set TEST_TELEGRAF to the path of Telegraf's binary.");
  const cwd = tempDir('telegraf');
  // With no credentials, Telegraf asks Google's metadata server for some, even for an emulator.
  // It never uses these, as its client signs no request to an emulator.
  const credentials = join(cwd, 'credentials.json');
  const madeUp = { type: 'authorized_user', token_uri: `http://${pubsub.host}` };
  writeFileSync(credentials, JSON.stringify(madeUp));
  return new Child(telegraf.path, ['--strict-env-handling', ...args], {
    cwd,
    env: { ...env, ...pubsub.env, GOOGLE_APPLICATION_CREDENTIALS: credentials },
  });
}
