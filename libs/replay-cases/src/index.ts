export { findCases } from './folder';
export { type Programs, runCase, type RunningWorker } from './run';
export { Scratch, SERVER_SETTINGS } from './scratch';
