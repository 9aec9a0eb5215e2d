// Takes device ids and the text of messages out of what a request that is not trusted is shown.
import { withoutServersWords } from '#influx';
import type { Dependency } from '../monitoring/diagnosis/state';
import type { StatusReport } from '../monitoring/status';

const NOT_SHOWN = 'The device and the message are shown only with HTTP_TOKEN, or on loopback.';

export const concealDependency = (dependency: Dependency): Dependency => ({
  ...dependency,
  problem: dependency.problem && withoutServersWords(dependency.problem),
});

export const concealStatus = (report: StatusReport): StatusReport => ({
  ...report,
  conditions: report.conditions.map((condition) => ({
    ...condition,
    cause: condition.publicCause ?? withoutServersWords(condition.cause),
  })),
  dependencies: report.dependencies.map(concealDependency),
  deadLetters: report.deadLetters.map(({ reason, count, messageId, atMs }) => ({
    ...{ reason, count, messageId, atMs },
    detail: NOT_SHOWN,
  })),
  jobsProblem: report.jobsProblem && withoutServersWords(report.jobsProblem),
});
