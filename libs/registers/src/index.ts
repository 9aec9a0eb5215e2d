export {
  bookedIn,
  type Booking,
  type BookingOptions,
  bookRegisters,
  type OddReading,
  type Steps,
} from './booking';
export { bookedAt, contextOf, NEIGHBOURS, type Period, reachOf, registerFields } from './context';
