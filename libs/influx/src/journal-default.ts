import { systemClock } from '#common';
import {
  type InfluxSettings,
  type LayoutSettings,
  type LoadedSettings,
  type SettingName,
  shardsOf,
} from '#config';
import { InfluxClient } from './http/client';

/** A worker does not serve its health until this is over, so it is short. */
const PING_TIMEOUT_SECONDS = 3;

const RISK =
  'InfluxDB 3 and Cloud cannot hold a journal, so JOURNAL is off. A minute keeps only the reading that was written last: several deltas in one minute add up too low, and an older reading can replace its correction. Use InfluxDB 1.x or 2.x, or set JOURNAL=off to accept this';

type Loaded<Name extends SettingName> = LoadedSettings<
  Name | keyof InfluxSettings | Exclude<keyof LayoutSettings, 'journalRisk'>
>;

/**
 * Whether the server decides what `JOURNAL` means. A server that cannot hold a journal cannot hold
 * rollups either, so with rollups there is nothing to ask.
 */
export const journalDependsOnServer = ({
  settings,
  sources,
}: Omit<Loaded<never>, 'warnings'>): boolean =>
  sources.JOURNAL.origin === 'default' && settings.ROLLUP_INTERVALS.length === 0;

async function cannotHoldJournal(url: string, settings: InfluxSettings): Promise<boolean> {
  const impatient = { ...settings, INFLUXDB_TIMEOUT_SECONDS: PING_TIMEOUT_SECONDS };
  const client = new InfluxClient(url, impatient, systemClock);
  try {
    return (await client.identify()).rollupsUnsafe !== undefined;
  } catch {
    // Whatever uses the server next reports that it does not answer.
    return false;
  } finally {
    client.close();
  }
}

/** Makes an unset `JOURNAL` mean `off`, with a warning, where a server cannot hold a journal. */
export async function fitJournalToServers<Name extends SettingName>(
  loaded: Loaded<Name>,
): Promise<Loaded<Name>> {
  if (!journalDependsOnServer(loaded)) return loaded;
  const { settings, sources, warnings } = loaded;
  const unfit = await Promise.all(
    shardsOf(settings).map(({ url }) => cannotHoldJournal(url, settings)),
  );
  if (!unfit.includes(true)) return loaded;
  return {
    settings: { ...settings, JOURNAL: 'off', journalRisk: RISK },
    sources: { ...sources, JOURNAL: { ...sources.JOURNAL, origin: 'default, but off here' } },
    warnings: [...warnings, RISK],
  };
}
