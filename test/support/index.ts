// Nothing here uses Jest, so that the demo and the benchmark can use it too.
import './loopback-only';

export { Child, type Env, type Exit } from './child';
export { freshName, ROOT, tempDir } from './files';
export { InfluxClient, quoteName, type Row } from './influx-client';
export { type Influxd, type Login } from './influxd/influxd';
export { type InfluxConfig, type InfluxdOptions, startInfluxd } from './influxd/start';
export { INFLUX_FEATURES, influxHas } from './influxd/version';
export { freePort, isListening, LOOPBACK } from './ports';
export {
  findInfluxd,
  findPromtool,
  findRedis,
  findShellcheck,
  onPath,
  type Program,
} from './programs';
export { type RedisServer, startRedis } from './redis';
export { until } from './until';
export * from './stand-in';
export { type RunResult, runShell, runSluice, startSluice } from './cli';
export { type Action, type FaultProxy, faults, type Rule, startFaultProxy } from './fault-proxy';
export { GuardedNode, takeOffLoopbackAttempts } from './guarded-node';
export {
  anyQuery,
  anyRequest,
  anyWrite,
  type ProxiedRequest,
  readOf,
  writeOf,
} from './proxied-request';
export {
  type Feed,
  findEmulator,
  type PubSubServer,
  startEmulator,
  startPubSub,
  startStandIn,
} from './pubsub';
export { Rig, type RigOptions } from './rig';
export { checkRollups, type RollupCheckOptions, sameValue } from './rollup-check';
export { type LogLine, startWorker, type Worker } from './worker';
