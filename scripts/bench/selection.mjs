// Test selection against Jest's: `node selection.mjs accuracy|speed BINARY [FILES]`.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const [mode, given, size = '5000'] = process.argv.slice(2);
const [binary, jest] = [path.resolve(given), path.join(import.meta.dirname, 'node_modules/.bin/jest')];
const base = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'selection-')));
const cwd = path.join(base, 'project');
const env = { ...process.env, REHEARSE_DATA_DIR: path.join(base, 'data') };

/** @type {(program: string, ...args: string[]) => string} */
const run = (program, ...args) => spawnSync(program, args, { cwd, env, encoding: 'utf8', maxBuffer: 1 << 28 }).stdout;
/** @type {(file: string) => string[]} */
const related = (file) => run(jest, '--listTests', '--findRelatedTests', file).split('\n').filter(Boolean);
/** @type {(file: string) => { tests?: object }[]} */
const affected = (file) => JSON.parse(run(binary, 'affected', '--json', file)).suites;
/** @type {(numbers: number[]) => number} */
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

/** @type {(name: string, text: string) => void} */
function write(name, text) {
  fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true });
  fs.writeFileSync(path.join(cwd, name), text);
}

/** Makes 30 of Remeda's files throw, one at a time, and runs all of its tests each time. */
function accuracy() {
  execFileSync(
    'tar',
    ['xzf', execFileSync('npm', ['pack', '--silent', 'remeda@1.0.0'], { cwd: base, encoding: 'utf8' }).trim()],
    { cwd: base },
  );
  fs.cpSync(path.join(base, 'package/dist/commonjs'), path.join(cwd, 'src'), {
    recursive: true,
    filter: (name) => !name.endsWith('.d.ts') && !name.endsWith('.map'),
  });
  /** @returns {string[]} */
  const failing = () =>
    JSON.parse(run(jest, '--json')).testResults.flatMap((/** @type {{ name: string, status: string }} */ it) =>
      it.status === 'failed' ? [path.relative(cwd, it.name)] : [],
    );
  const [before, all] = [failing(), fs.readdirSync(path.join(cwd, 'src'))];
  const sources = all.filter((name) => name.endsWith('.js') && !name.includes('.test.'));
  const totals = {
    testFiles: all.filter((name) => name.includes('.test.')).length,
    failingBefore: before.length,
    failed: 0,
    missed: 0,
    ours: 0,
    jests: 0,
    worstRatio: 0,
  };
  for (let turn = 0; turn < 30; turn++) {
    const file = `src/${sources[Math.floor((turn * sources.length) / 30)]}`;
    const text = fs.readFileSync(path.join(cwd, file), 'utf8');
    write(file, `${text}\nthrow new Error('broken');`);
    const failed = failing().filter((test) => !before.includes(test));
    const [chosen, theirs] = [
      affected(file).flatMap(({ tests }) => (tests ? Object.keys(tests) : all.map((name) => `src/${name}`))),
      related(file).length,
    ];
    write(file, text);
    totals.failed += failed.length;
    totals.missed += failed.filter((test) => !chosen.includes(test)).length;
    totals.ours += chosen.length;
    totals.jests += theirs;
    totals.worstRatio = Math.max(totals.worstRatio, chosen.length && chosen.length / theirs);
  }
  console.log(totals);
}

/** A fifth of the files are tests. Each module is about 2 KB, and imports three others. */
async function speed() {
  const modules = Number(size) * 0.8;
  /** @type {(number: number) => string} */
  const name = (number) => `f${number % 200}/m${number}`;
  for (let number = 0; number < modules; number++) {
    const imports = [2, 3, 7]
      .map((part) => `const u${part} = require('../${name(Math.floor(number / part))}');\n`)
      .join('');
    const functions = Array.from(
      { length: 12 },
      (_, at) =>
        `exports.f${at} = (items, limit) => {\n  if (!items) return u2.f${at}([], limit);\n  return items.filter((item) => item.price > limit).map((item) => 'item ' + item.name);\n};\n`,
    );
    write(`src/${name(number)}.js`, imports + functions.join(''));
    if (number % 4 === 0)
      write(
        `src/${name(number)}.test.js`,
        `const m = require('./m${number}');\ntest('loads', () => expect(m).toBeDefined());\n`,
      );
  }
  const file = `src/${name(100)}.js`;
  /** @type {(work: (file: string) => unknown) => number} */
  const time = (work) => {
    const start = performance.now();
    work(file);
    return Math.round(performance.now() - start);
  };
  console.log({ ours: Object.keys(affected(file)[0].tests ?? {}).length, jests: related(file).length });
  const rounds = Array.from({ length: 7 }, () => [time(affected), time(related)]);
  const [ours, theirs] = [0, 1].map((at) => median(rounds.map((round) => round[at])));
  console.log(`affected ${ours} ms, Jest ${theirs} ms: ${(theirs / ours).toFixed(1)} times as fast`);

  write(
    'rehearse.toml',
    "[[suites]]\nrunner = 'jest'\ncommand = 'test -e ../started || date +%s%3N > ../started; :'\n",
  );
  const watcher = spawn(binary, ['watch', '--port', '0'], { cwd, env, stdio: ['ignore', 'pipe', 'ignore'] });
  await new Promise((resolve) => {
    watcher.stdout.on('data', resolve);
  });
  const delays = [];
  for (let turn = 0; turn < 7; turn++) {
    await sleep(500 + Number(size) / 40);
    fs.rmSync(path.join(base, 'started'), { force: true });
    const saved = Date.now();
    fs.appendFileSync(path.join(cwd, file), '\n');
    await sleep(500 + Number(size) / 40);
    delays.push(Number(fs.readFileSync(path.join(base, 'started'), 'utf8')) - saved - 100);
  }
  watcher.kill();
  console.log(`the runner starts ${median(delays)} ms after the debounce; at worst ${Math.max(...delays)}`);
}

write('package.json', JSON.stringify({ devDependencies: { jest: '29' }, jest: { transform: {} } }));
try {
  await (mode === 'accuracy' ? accuracy() : speed());
} finally {
  fs.rmSync(base, { recursive: true, force: true, maxRetries: 5 });
}
