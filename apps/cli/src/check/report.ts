/** `unknown` means that it could not be told. Only `failed` makes the command fail. */
export type Status = 'ok' | 'warning' | 'unknown' | 'failed';

export interface Finding {
  readonly status: Status;
  readonly subject: string;
  /** Unless all is well, this says what to do. */
  readonly detail: string;
}

/** Collects the findings about one subject, and those of the checks that it starts. */
export class Report {
  private readonly entries: (Finding | Report)[] = [];

  constructor(private readonly subject: string) {}

  /** They are in the order in which their checks began, so checks may run side by side. */
  get findings(): Finding[] {
    return this.entries.flatMap((entry) => (entry instanceof Report ? entry.findings : entry));
  }

  get hasFailed(): boolean {
    return this.findings.some(({ status }) => status === 'failed');
  }

  add(status: Status, ...details: readonly string[]): void {
    this.entries.push(...details.map((detail) => ({ status, subject: this.subject, detail })));
  }

  /** Runs the check of a subject, and gives its result. What it throws is a failure. */
  async about<T>(subject: string, check: (report: Report) => Promise<T>): Promise<T | undefined> {
    const report = new Report(subject);
    this.entries.push(report);
    try {
      return await check(report);
    } catch (error) {
      report.add('failed', (error as Error).message);
      return undefined;
    }
  }

  /** What `check` throws means only that `question` stays open. */
  async ask(question: string, check: () => Promise<void>): Promise<void> {
    try {
      await check();
    } catch (error) {
      this.add('unknown', `Cannot tell ${question}: ${(error as Error).message}`);
    }
  }
}
