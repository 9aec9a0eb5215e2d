export { cellsOfChange } from '../compute/findings';
export * from './model';
export { describeOtherFunctions, type OtherFunctions, otherFunctionsOf } from './other-function';
export { devicesPerPiece, type Piece, reconciled, type ReconcileOptions } from './read';
export { reconcile } from './reconcile';
export {
  countIn,
  isEqual,
  paired,
  type Row,
  rowAt,
  rowsIn,
  samplesOf,
  type Stamp,
} from '../compute/rows';
