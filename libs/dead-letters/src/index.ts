export { type Census, takeCensus } from './read/census';
export { checkDirectory } from './files/check';
export { FileSource } from './files/file-source';
export { setAsideFiles } from './files/file-writer';
export type { ReasonCount } from './read/reason-counts';
export type { Withheld } from './retry/compare';
export {
  RETRY_SETTINGS,
  retryDeadLetters,
  type RetryOptions,
  type RetryReport,
} from './retry/retry';
export { DeadLetterSender } from './save/sender';
export { type Selection, SOURCE_SETTINGS, Sources } from './read/sources';
export { deadLetterPortOf } from './read/usage-port';
export { lettersWaitInFiles, lettersWaitInTopic } from './read/waiting';
