// Coverage and complexity.
import { deepEqual, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { repository } from './support/projects.mjs';

const lcov = (hits, file = 'a.js') =>
  `TN:\nSF:${file}\n${hits.map((hit, at) => `DA:${at + 1},${hit}\n`).join('')}BRF:2\nBRH:1\nend_of_record\n`;

test('every coverage format gives the same lines', async (t) => {
  const world = repository(t, { 'a.js': 'a\nb\nc\nd\n' });
  const hits = [1, 0, 0, 3];
  world.write({ 'a.js': 'A\nB\nC\nd\n' });
  world.write({
    'lcov.info': `\ufeff${lcov(hits).replaceAll('\n', '\r\n')}`,
    'final.json': {
      [world.path('a.js')]: {
        statementMap: { ...hits.map((_, at) => ({ start: { line: at + 1 } })) },
        s: { ...hits },
        f: {},
        b: { 0: [1, 0] },
      },
    },
    'cobertura.xml': `<?xml version="1.0"?><!DOCTYPE coverage SYSTEM "coverage-04.dtd"><coverage><sources><source>${world.dir}</source></sources><class filename="a.js"><lines>${hits
      .map((hit, at) => `<line number="${at + 1}" hits="${hit}" ${at ? '' : 'condition-coverage="50% (1/2)"'}/>`)
      .join('')}</lines></class></coverage>`,
    'cut.info': lcov(hits).slice(0, 25),
  });
  for (const report of ['lcov.info', 'final.json', 'cobertura.xml']) {
    const { coverage, uncoveredChangedLines } = JSON.parse((await world.cli(['coverage', report, '--json'])).out);
    deepEqual([coverage.lines, coverage.branches, uncoveredChangedLines], [50, 50, { 'a.js': [2, 3] }], report);
  }
  match((await world.cli(['coverage', 'cut.info'])).text, /cut\.info: (line \d|it ends)/);
  equal((await world.cli(['coverage', 'lcov.info', '--fail-under', '50'])).code, 0);
  equal((await world.cli(['coverage', 'lcov.info', '--fail-under', '50.1'])).code, 1);
  world.write({ 'a.js': 'later' });
  match((await world.cli(['coverage', 'lcov.info', '--fail-under', '50'])).out, /FAILED: a\.js has changed since/);
});

test('the trend is of whole runs, and low coverage only adds tests', async (t) => {
  const world = repository(t, {
    'package.json': { devDependencies: { jest: '29' } },
    'a.js': '',
    'b.js': '',
    'a.test.js': "require('./a')",
    'b.test.js': "require('./b')",
  });
  const agent = await world.stdio(['--tools', 'watch']);
  match(await agent.fails('analyze_coverage'), /no coverage yet/);
  const measure = (text) => {
    world.write({ 'coverage/lcov.info': text });
    return agent.json('analyze_coverage');
  };
  await measure(lcov([1, 1, 1, 1]) + lcov([1, 1], 'b.js'));
  const fallen = await measure(lcov([1, 1, 1, 1]) + lcov([1, 0], 'b.js'));
  deepEqual([fallen.trend, fallen.history.map(([, lines]) => lines)], ['declining', [83.33, 100]]);
  const partial = await measure(lcov([1, 1, 1, 1]));
  deepEqual([partial.isPartial, partial.trend, partial.history.length], [true, 'declining', 2]);
  world.write({ 'rehearse.toml': '[coverage]\nenabled = true' });
  match((await world.cli(['affected', 'a.js'])).out, /1 chosen/);
  match((await world.cli(['affected', 'b.js'])).out, /everything, as only 50% of b\.js is covered/);
});

test('complexity is counted for each function, and compared with a revision', async (t) => {
  const files = {
    'a.tsx':
      'class A { m(x?: number) { if (x && y) for (const z of x) f(() => z ?? <b/>); switch (x) { case 1: default: } } }\nconst plain = () => a?.b;',
    'a.py':
      'def f(x):\n    if x or y:\n        return [a for a in x if a]\n    elif z:\n        try:\n            pass\n        except E:\n            pass\n',
    'a.rs':
      'impl S { fn f(x: u8) { let g = |a| if a || b { 1 } else { 2 }; while x { match x { 1 => {}, _ => {} } } } }',
    'bad.js': '\nfunction (',
  };
  const world = repository(t, files);
  const agent = await world.stdio(['--tools', 'watch']);
  const { reports, errors } = await agent.json('analyze_complexity', { files: [...Object.keys(files), 'gone.js'] });
  deepEqual(
    reports.flatMap(({ nodes }) => nodes.map(({ name, complexity }) => `${name} ${complexity}`)),
    ['f 7', 'S.f 4', 'g 3', 'A.m 6', '(anonymous) 2', 'plain 1'],
  );
  match(errors.join(), /bad\.js:2.*gone\.js/);

  world.write({ 'a.py': `${files['a.py']}    while x:\n        pass\n` });
  const { previous, current, functions } = await agent.json('compare_complexity', { file: 'a.py' });
  deepEqual([previous, current, functions], [7, 8, ['f (line 1): 7 → 8']]);
  match((await world.cli(['complexity', '--compare'])).out, /a\.py: 7 → 8 \(\+1\)/);
  deepEqual(
    [(await world.cli(['complexity', '-f', 'a.py'])).code, (await world.cli(['complexity', '--threshold', '8'])).code],
    [0, 1],
  );
});
