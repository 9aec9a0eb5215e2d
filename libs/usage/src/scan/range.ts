export type { Range } from '#storage';
export { edgeFrom, overlap, widened, windowsOf } from '../read/range';
