export { Fleet } from './fleet';
export { probeRedis } from './probe';
export type { AllowanceState } from './fleet-allowance';
