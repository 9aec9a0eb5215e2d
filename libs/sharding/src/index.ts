export { checkShard, claimShard } from './placement';
export { type Move, reshard } from './reshard';
export { Ring } from './ring';
