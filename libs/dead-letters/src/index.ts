export { FileSource } from './file-source';
export { DeadLetterFiles } from './file-writer';
export { type DeadLetter, toRetry, UNKNOWN_REASON } from './letter';
export { DeadLetterSender } from './sender';
export type { DeadLetterSource } from './source';
export { deadLetterSubscriptionOf, TopicSource } from './topic-source';
export { deadLetterBytes, deadLetterWarnings } from './waiting';
