import { loadSettings } from '#config';
import { deadLetterPortOf } from './usage-port';

it('warns in one line, and does not fail, when a topic is named without its project', async () => {
  const env = { PUBSUB_DEAD_LETTER_TOPIC: 'dead', DEAD_LETTER_DIR: __dirname };
  const port = deadLetterPortOf(
    (names) => loadSettings(names, { env, directory: __dirname }).settings,
  );
  expect(await port.waiting()).toEqual([
    expect.stringMatching(/^Cannot tell .* waiting in dead\. PUBSUB_PROJECT_ID is required.*$/),
  ]);
  expect(await port.of('m')).toEqual([]);
});
