import { type Reply, type WriteFault, writeFaultOf } from './errors';

export type Complaint = WriteFault;
export const complaintOf = (
  reply: Reply,
  sent: Parameters<typeof writeFaultOf>[1],
): Complaint | 'passing' | undefined => writeFaultOf(reply, sent);
