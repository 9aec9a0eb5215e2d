export { type Census, takeCensus } from './census';
export { checkDirectory } from './check';
export { FileSource } from './file-source';
export { setAsideFiles } from './file-writer';
export type { ReasonCount } from './reason-counts';
export type { Withheld } from './retry/compare';
export {
  RETRY_SETTINGS,
  retryDeadLetters,
  type RetryOptions,
  type RetryReport,
} from './retry/retry';
export { DeadLetterSender } from './sender';
export { type Selection, SOURCE_SETTINGS, Sources } from './sources';
export { deadLetterPortOf } from './usage-port';
export { lettersWaitInFiles, lettersWaitInTopic } from './waiting';
