export { Fleet } from './fleet';
export { probeRedis } from './probe';
export type { AllowanceState, FleetAllowance } from './fleet-allowance';
