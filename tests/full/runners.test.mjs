// The real Jest, Vitest, pytest, cargo and newman. RUNNERS is the folder that scripts/set-up installs them in.
import { deepEqual, equal, match } from 'node:assert/strict';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';
import { repository } from '../support/projects.mjs';
import { site } from '../support/site.mjs';

const {
  RUNNERS,
  PATH,
  CARGO_HOME = path.join(os.homedir(), '.cargo'),
  RUSTUP_HOME = path.join(os.homedir(), '.rustup'),
} = process.env;

function project(t, files) {
  const world = repository(t, files);
  fs.symlinkSync(path.join(RUNNERS, 'node_modules'), world.path('node_modules'));
  Object.assign(world.env, { PATH: `${RUNNERS}/python/bin:${PATH}`, CARGO_HOME, RUSTUP_HOME });
  const run = async (...args) => {
    const { code, out, err } = await world.cli(['run', ...args, '--json']);
    const cycle = JSON.parse(out);
    const tests = cycle.results.flatMap((result) => result.tests);
    return {
      ...cycle,
      code,
      err,
      tests,
      failed: tests.filter(({ status }) => status === 'failed').map(({ file, line }) => `${file}:${line}`),
    };
  };
  return { world, run };
}

const sum = (sign) => `(a, b) => {\n  if (a < 0) {\n    return 0;\n  }\n  return a ${sign} b;\n};\n`;
const CASES = {
  jest: {
    files: {
      'package.json': { scripts: { test: 'jest' } },
      'sum.js': `exports.sum = ${sum('+')}`,
      "a (b)'s $x.test.js": "const { sum } = require('./sum');\ntest('sums', () => expect(sum(1, 2)).toBe(3));",
      'other.test.js': "test('other', () => {});",
    },
    failed: "a (b)'s $x.test.js:2",
  },
  vitest: {
    files: {
      'package.json': { type: 'module', devDependencies: { vitest: '3' } },
      'sum.js': `export const sum = ${sum('+')}`,
      'sum.test.js':
        "import { expect, test } from 'vitest'; import { sum } from './sum.js';\ntest('sums', () => expect(sum(1, 2)).toBe(3));",
      'other.test.js': "import { test } from 'vitest'; test('other', () => {});",
    },
    failed: 'sum.test.js:2',
  },
  pytest: {
    files: {
      'total.py': 'def total(a, b):\n    if a < 0:\n        return 0\n    return a + b\n',
      'test_total.py': 'from total import total\ndef test_sums():\n    assert total(1, 2) == 3\n',
      'test_other.py': 'def test_other():\n    pass\n',
    },
    failed: 'test_total.py:2',
  },
};

for (const [runner, { files, failed }] of Object.entries(CASES)) {
  test(`${runner} runs the affected files, with coverage`, async (t) => {
    const { world, run } = project(t, files);
    const source = Object.keys(files).find((name) => /^(sum\.js|total\.py)$/.test(name));
    const all = await run('--all', '--coverage');
    deepEqual([all.code, all.tests.length, all.coverage.isPartial], [0, 2, false], all.err);

    world.write({ [source]: files[source].replace('return 0', 'return 1') });
    const partial = await run('--changed', '--coverage');
    deepEqual(
      [partial.code, partial.tests.length, partial.coverage.history.length, partial.coverage.uncoveredChangedLines],
      [0, 1, 1, { [source]: [3] }],
      partial.err,
    );
    world.write({ [source]: files[source].replace('+', '-') });
    const broken = await run('--changed');
    deepEqual([broken.code, broken.failed, broken.tests.length], [1, [failed], 1], broken.err);
    world.write({ [source]: 'nonsense (' });
    equal((await run('--changed')).code, 1);

    world.write({ [source]: files[source], 'rehearse.toml': '[coverage]\nlines = 100' });
    match((await run('--all', '--coverage')).shortfalls.join(), /100% should be/);
    Object.keys(files)
      .filter((name) => name.includes('test'))
      .forEach((name) => fs.rmSync(world.path(name)));
    world.write({ 'rehearse.toml': `[[suites]]\nrunner = '${runner}'` });
    const none = await run('--all');
    deepEqual([none.code, none.results[0].status], [1, 'nothing_ran'], none.err);
  });
}

test("Jest runs through npm, as Test Running Agent's file says", async (t) => {
  const { run } = project(t, {
    ...CASES.jest.files,
    'test-agent.config.json': {
      testSuites: [{ type: 'jest', command: 'npm test', coverageCommand: 'npm test -- --coverage' }],
    },
  });
  for (const more of [[], ['--coverage']]) equal((await run('--all', ...more)).code, 0);
});

test('cargo runs the affected crates', async (t) => {
  const crate = (name, code, more = '') => ({
    [`${name}/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${more}`,
    [`${name}/src/lib.rs`]: code,
  });
  const { world, run } = project(t, {
    '.gitignore': 'node_modules\nCargo.lock',
    'Cargo.toml': '[workspace]\nmembers = ["base", "api", "other"]',
    ...crate('base', 'pub const N: u8 = 1;'),
    ...crate('api', '#[test]\nfn one() { assert_eq!(base::N, 1); }', '[dependencies]\nbase.path = "../base"'),
    ...crate('other', '#[test]\nfn other() {}'),
  });
  equal((await run('--all')).tests.length, 2);
  world.write({ 'base/src/lib.rs': 'pub const N: u8 = 2;' });
  const broken = await run('--changed');
  deepEqual([broken.code, broken.tests.length, broken.failed], [1, 1, ['api/src/lib.rs:2']], broken.err);
  world.write({ 'base/src/lib.rs': 'pub const N' });
  match((await run('--changed')).err, /exit code 101[^]*error/);
});

test('newman runs each collection', async (t) => {
  const web = await site(t, { '/': 'ok' });
  const collection = (url) => ({
    info: { name: 'API' },
    item: [
      {
        name: 'home',
        request: { url },
        event: [{ listen: 'test', script: { exec: ["pm.test('is up', () => pm.response.to.have.status(200))"] } }],
      },
    ],
  });
  const { world, run } = project(t, {
    'a.postman_collection.json': collection(web.url),
    'b.postman_collection.json': collection(web.url),
  });
  const all = await run('--all');
  deepEqual([all.code, all.tests.map(({ name }) => name)], [0, ['is up', 'is up']], all.err);
  world.write({ 'a.postman_collection.json': collection(`${web.url}/status/500`) });
  match((await run('--changed')).err, /1 passed, 1 failed[^]*500/);
});
