export { type OpenCase, openCase } from './case';
export { findCases } from './folder';
export { Scratch, SERVER_SETTINGS } from './scratch';
