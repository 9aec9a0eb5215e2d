export { checkShard, claimShard } from './placement';
export { placementRenewal } from './placement-record';
export { type Move, reshard } from './reshard';
export { Ring } from './ring';
export { watchForWorkers } from './reshard-checks';
