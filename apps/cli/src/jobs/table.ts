import { grouped, inWords } from '#common';
import type { JobSummary } from '#jobs';
import { printable } from '#readings';

const HEADINGS = ['STATE', 'MESSAGES', 'POINTS', 'DEAD LETTERS', 'CANCELLED', 'TIME LEFT', 'JOB'];

/** A publisher chooses the id, so no character of it may steer the terminal. */
export const nameOf = (id: string): string => (id === '' ? '(unnamed)' : printable(id, Infinity));

export function progressOf({ messagesStored, messagesTotal }: JobSummary): string {
  return grouped(messagesStored) + (messagesTotal === null ? '' : ` of ${grouped(messagesTotal)}`);
}

/** The id comes last, since its width on a terminal is not known. */
export function tableOf(jobs: readonly JobSummary[]): string {
  const rows = [
    HEADINGS,
    ...jobs.map((job) => [
      job.state,
      progressOf(job),
      ...[job.pointsStored, job.deadLetters, job.messagesCancelled].map(grouped),
      job.etaSeconds ? inWords(job.etaSeconds * 1000) : '-',
      nameOf(job.id),
    ]),
  ];
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const aligned = (cell: string, column: number): string => {
    if (column === HEADINGS.length - 1) return cell;
    return column === 0 ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  };
  return rows.map((row) => row.map(aligned).join('  ')).join('\n');
}
