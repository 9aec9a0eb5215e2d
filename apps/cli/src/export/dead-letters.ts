import { loadSettings } from '#config';
import type { DeadLetterPort } from '#usage';

/** The dead letters, in the places that the settings name. Pub/Sub is loaded only if they are asked for. */
export const deadLetters: DeadLetterPort = {
  async waiting() {
    const { CLIENT_SETTINGS } = await import('#pubsub');
    const { deadLetterWarnings, SOURCE_SETTINGS } = await import('#dead-letters');
    const { settings } = loadSettings(SOURCE_SETTINGS);
    if (settings.PUBSUB_DEAD_LETTER_TOPIC === undefined) return deadLetterWarnings(settings);
    try {
      return await deadLetterWarnings({ ...settings, ...loadSettings(CLIENT_SETTINGS).settings });
    } catch {
      // Totals need no Pub/Sub, so this only warns that the topic could not be asked.
      return deadLetterWarnings(settings);
    }
  },

  async of(deviceId) {
    const { lettersNaming, SOURCE_SETTINGS, Sources } = await import('#dead-letters');
    const sources = new Sources(loadSettings(SOURCE_SETTINGS).settings, {});
    try {
      return await lettersNaming(sources.all, deviceId);
    } finally {
      await sources.close(() => undefined);
    }
  },
};
