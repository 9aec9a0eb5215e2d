export { closedBeforeOf, decoderOptionsOf, layoutOf, readText, shardsOf } from './derived';
export { type Estimate, estimate } from './estimate';
export {
  type LoadedSettings,
  type LoadOptions,
  loadSettings,
  SettingsError,
  type SettingSource,
} from './load';
export {
  ALL_SETTINGS,
  INFLUX_SETTINGS,
  type InfluxSettings,
  LAYOUT_SETTINGS,
  type LayoutSettings,
  MESSAGE_SETTINGS,
  type MessageSettings,
  SCHEMA,
  SECTIONS,
  type SettingName,
  type Settings,
  type SettingSpec,
} from './schema';
export { formatDuration, parseDuration, type Shard } from './values';
