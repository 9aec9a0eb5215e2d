export { markProvedBy, numberIn } from './csv/numbers';
export { allRows, DELIMITERS, headRows } from './csv/rows';
export { orderProvedBy, plainParser } from './csv/times';
export { messageOfFile } from './files/one-message';
export { openInput } from './files/input';
export { type FileMessage, parseJson } from './files/message';
export { describeNote } from './files/notes';
export {
  type ImportChoices,
  type ImportOptions,
  type Pair,
  REPEATED_HOUR_CHOICES,
  type RowMapping,
} from './files/options';
export { Outbox } from './replay/outbox';
export { planReplay } from './replay/plan';
export { Pacer, type Scheduled } from './replay/schedule';
export {
  INPUT_FORMATS,
  type InputFormat,
  openSource,
  ROW_FORMATS,
  type Source,
} from './source/source';
