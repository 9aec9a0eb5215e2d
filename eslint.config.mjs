import js from '@eslint/js';
import { createTypeScriptImportResolver } from 'eslint-import-resolver-typescript';
import { importX } from 'eslint-plugin-import-x';
import tseslint from 'typescript-eslint';

/** What each library may import. The order of the keys is the order of the layers. */
const LAYERS = {
  common: [],
  readings: ['common'],
  mappings: ['common', 'readings'],
  config: ['common', 'readings'],
  'leaky-bucket': ['common'],
  fleet: ['common', 'leaky-bucket'],
  storage: ['common', 'readings'],
  registers: ['readings'],
  rollup: ['common', 'readings', 'leaky-bucket', 'storage', 'registers'],
  pipeline: ['common', 'readings', 'leaky-bucket', 'storage', 'rollup'],
  influx: ['common', 'readings', 'config', 'leaky-bucket', 'storage'],
  pubsub: ['common', 'readings', 'config', 'pipeline'],
  control: ['common', 'readings', 'config', 'storage', 'influx'],
  jobs: [
    'common',
    'readings',
    'config',
    'leaky-bucket',
    'storage',
    'pipeline',
    'influx',
    'control',
  ],
  usage: [
    'common',
    'readings',
    'config',
    'leaky-bucket',
    'storage',
    'registers',
    'rollup',
    'influx',
    'control',
    'jobs',
  ],
  maintenance: [
    'common',
    'readings',
    'config',
    'leaky-bucket',
    'storage',
    'registers',
    'rollup',
    'influx',
    'control',
    'usage',
  ],
  'dead-letters': ['common', 'readings', 'config', 'pipeline', 'pubsub', 'usage'],
  'replay-cases': ['common', 'readings', 'config', 'influx', 'pubsub'],
  import: ['common', 'readings'],
};
const OFFLINE = [
  'common',
  'readings',
  'leaky-bucket',
  'storage',
  'registers',
  'rollup',
  'pipeline',
];
const NETWORK = '^(@google-cloud/|@influxdata/|ioredis|node:(net|https?|http2|dgram)$)';

const layerRules = Object.entries(LAYERS).map(([name, allowed]) => ({
  files: [`libs/${name}/**/*.ts`],
  ignores: ['**/*.spec.ts'],
  rules: {
    'no-restricted-imports': [
      'error',
      {
        patterns: [
          { regex: `^#(?!(${allowed.join('|')})$)`, message: 'See LAYERS in eslint.config.mjs.' },
          { regex: '^(\\.\\./)+(apps|libs|test|tools|.*/src)/', message: 'Import a #library.' },
          { regex: '^@nestjs/', message: 'Nest belongs to the apps.' },
          ...(OFFLINE.includes(name) ? [{ regex: NETWORK, message: 'Use a port.' }] : []),
        ],
      },
    ],
  },
}));

export default tseslint.config(
  { ignores: ['dist', '.servers', '.cache', 'coverage', 'examples'] },
  js.configs.recommended,
  {
    files: ['**/*.{js,mjs,cjs}'],
    languageOptions: {
      globals: {
        module: 'writable',
        require: 'readonly',
        process: 'readonly',
        console: 'readonly',
      },
    },
  },
  {
    files: ['**/*.ts'],
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts'],
      'import-x/parsers': { '@typescript-eslint/parser': ['.ts'] },
      'import-x/resolver-next': [createTypeScriptImportResolver()],
    },
    rules: {
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': 'error',
      '@typescript-eslint/restrict-template-expressions': ['error', { allowNumber: true }],
      '@typescript-eslint/no-confusing-void-expression': ['error', { ignoreArrowShorthand: true }],
      '@typescript-eslint/no-extraneous-class': ['error', { allowWithDecorator: true }],
    },
  },
  ...layerRules,
  {
    // Tests need no annotations, so the rules that depend on them are off.
    files: ['**/*.spec.ts', 'test/**/*.ts'],
    rules: Object.fromEntries(
      [
        'explicit-function-return-type',
        'no-non-null-assertion',
        'no-unsafe-argument',
        'no-unsafe-assignment',
        'no-unsafe-call',
        'no-unsafe-member-access',
        'no-unsafe-return',
      ].map((rule) => [`@typescript-eslint/${rule}`, 'off']),
    ),
  },
);
