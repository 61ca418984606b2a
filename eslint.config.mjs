import js from '@eslint/js';
import globals from 'globals';

export default [
  { ignores: ['target', '**/node_modules'] },
  js.configs.recommended,
  { rules: { eqeqeq: 'error', 'no-var': 'error', 'prefer-const': 'error' } },
  { files: ['**/*.{mjs,cjs}'], languageOptions: { globals: globals.node } },
  { files: ['docs/example/**/*.js', 'src/**/*.js'], languageOptions: { globals: globals.browser } },
  {
    files: ['**/*.jsx'],
    languageOptions: { globals: globals.browser, parserOptions: { ecmaFeatures: { jsx: true } } },
  },
  {
    // These files are joined into one script and share their top-level names, which tsc checks.
    files: ['engine/*/js/*.js'],
    languageOptions: { sourceType: 'script' },
    rules: { 'no-undef': 'off', 'no-unused-vars': ['error', { vars: 'local' }] },
  },
];
