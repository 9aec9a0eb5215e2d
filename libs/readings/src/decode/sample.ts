import { hash32 } from '#common';

/**
 * Whether a device is among `percent` of all devices. The answer is the same in every process and
 * release, and a larger share contains a smaller one.
 */
export function isSampled(deviceId: string, percent: number): boolean {
  return hash32(deviceId) / 2 ** 32 < percent / 100;
}
