export { probeRead, targetsOf } from './access';
