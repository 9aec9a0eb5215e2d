// A Jest reporter for CI, where nobody reads a warning: it fails the run if a test was skipped.

/** The tests that may be skipped, by their full names. A CI machine cannot install these needs. */
const MAY_BE_SKIPPED = [
  /^Google's emulator /,
  / Compose accepts the compose file$/,
  // No one version of InfluxDB has all of these.
  /\[InfluxDB lacks (write limits|continuous queries|write windows|buckets)\]/,
];

module.exports = class SkipReporter {
  constructor({ testNamePattern }) {
    // Jest also counts as skipped the tests that `-t` leaves out.
    this.chosen = new RegExp(testNamePattern ?? '', 'i');
  }

  onRunComplete(_contexts, { testResults: suites }) {
    const skipped = suites
      .flatMap((suite) => suite.testResults)
      .filter(({ status }) => status !== 'passed' && status !== 'failed')
      .map(({ fullName }) => fullName)
      .filter((name) => this.chosen.test(name) && !MAY_BE_SKIPPED.some((may) => may.test(name)));
    if (skipped.length === 0) return;
    const problem = [
      'These tests were skipped. Install what they need, or list them in scripts/skip-reporter.cjs:',
      ...skipped,
    ].join('\n  - ');
    console.error(problem);
    this.error = new Error(problem);
  }

  getLastError() {
    return this.error;
  }
};
