const libraries = process.getBuiltinModule('node:fs').readdirSync(`${module.path}/libs`);

const shared = {
  testEnvironment: 'node',
  transform: {
    '\\.ts$': [
      '@swc/jest',
      {
        jsc: {
          target: 'es2022',
          parser: { syntax: 'typescript', decorators: true },
          transform: { legacyDecorator: true, useDefineForClassFields: true },
        },
      },
    ],
  },
  // Jest's sandbox makes each use of a global slow, unless it is passed to the modules like this.
  sandboxInjectedGlobals: [
    'Array',
    'Infinity',
    'Map',
    'Math',
    'Number',
    'Object',
    'Promise',
    'Set',
  ],
  moduleNameMapper: { [`^#(${libraries.join('|')})$`]: '<rootDir>/libs/$1/src/index.ts' },
  modulePathIgnorePatterns: ['<rootDir>/dist', '<rootDir>/.servers', '<rootDir>/.cache'],
  setupFiles: ['<rootDir>/test/support/loopback-only.ts'],
  setupFilesAfterEnv: ['<rootDir>/test/support/after-each.ts'],
};

module.exports = {
  testTimeout: 120_000,
  // End-to-end suites mostly wait, so two cores carry four of them.
  maxWorkers: 4,
  reporters: process.env.CI ? ['default', `${module.path}/scripts/skip-reporter.cjs`] : undefined,
  projects: [
    { ...shared, displayName: 'unit', testMatch: ['<rootDir>/**/*.spec.ts'] },
    { ...shared, displayName: 'e2e', testMatch: ['<rootDir>/test/**/*.e2e.ts'] },
  ],
};
