// The watcher, suites that write JUnit, scenarios, and the editors' socket.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { FAIL, JUDGE, PASS, SKIP, suite } from './support/projects.mjs';
import { site } from './support/site.mjs';
import { TOKEN, World, processes, sh, until } from './support/world.mjs';

const runs = (world) => (world.has('../runs') ? world.read('../runs').split('\n').length - 1 : 0);

async function watching(t, files) {
  const world = new World(t, files);
  const agent = await world.stdio(['--tools', 'watch']);
  match(await agent.ok('start_watching'), /Watching .* for unit/);
  return { world, agent, settled: () => agent.json('get_status', { wait: true }) };
}

test('only a report with a passing test, and exit code 0, is a pass', async (t) => {
  for (const [command, more, expected] of [
    ['true', '', /RAN NOTHING.*wrote no report/],
    ['true', "report = 'old.xml'", /RAN NOTHING/],
    ['echo "<testsuite/>" > $REHEARSE_JUNIT', '', /RAN NOTHING.*no test ran/],
    [SKIP, '', /RAN NOTHING/],
    [FAIL, '', /FAILED.*1 failed\n {2}sum\.js:3 sums\n {4}1 is not 2/],
    [`${PASS}; echo oh $API_TOKEN >&2; exit 3`, '', /FAILED.*exit code 3\n {4}oh \*\*\*/],
    ['echo "<testsuite" > $REHEARSE_JUNIT', '', /FAILED.*report\.xml: /],
    ['yes', 'timeout = 0.3', /TIMED OUT/],
  ]) {
    const world = new World(t, { ...suite(command, more), 'old.xml': '<testsuite><testcase name="a"/></testsuite>' });
    const { code, out } = await world.cli(['run', '--all'], { API_TOKEN: 'sk-very-secret' });
    equal(code, 1, command);
    match(out, expected);
  }
  equal((await new World(t, suite(`sleep 30 & ${PASS}`)).cli(['run', '--all'])).code, 0);
});

test('a save is tested once, however the editor makes it', async (t) => {
  const { world, agent, settled } = await watching(t, { ...suite(JUDGE), '.gitignore': 'out' });
  world.write({ 'sum.js.new': 'bad' });
  fs.renameSync(world.path('sum.js'), world.path('sum.js~'));
  fs.renameSync(world.path('sum.js.new'), world.path('sum.js'));
  await until(() => runs(world));
  const { lastRun, running } = await settled();
  deepEqual([running, lastRun.status, runs(world)], [true, 'failed', 1]);
  match(lastRun.report, /as sum\.js changed[^]*1 is not 2/);

  world.write({ 'sum.js': 'bad', 'out/a.js': '', 'node_modules/a/a.js': '', '.sum.js.swp': '' });
  await settled();
  equal(runs(world), 1, 'the same bytes, and ignored files, are no change');
  world.write({ 'notes.md': 'x' });
  equal((await settled()).lastRun.status, 'failed', 'a failure is not forgotten');
  world.write({ 'sum.js': 'good', 'new/deep/a.js': '' });
  equal((await settled()).lastRun.status, 'passed');
  world.write({ 'new/deep/a.js': '1' });
  await until(() => runs(world) === 4);
  await settled();
  fs.rmSync(world.path('new'), { recursive: true });
  world.write({ 'new/deep/a.js': '1' });
  await sleep(200);
  world.write({ 'new/deep/a.js': '2' });
  await until(() => runs(world) === 5);
  await settled();
  match(await agent.ok('stop_watching'), /Stopped/);
  world.write({ 'sum.js': 'good again' });
  await sleep(300);
  deepEqual([(await settled()).running, runs(world)], [false, 5]);
});

test('a new save ends the running cycle, and both changes are tested', async (t) => {
  const { world, settled } = await watching(
    t,
    suite(`echo run >> ../runs; grep -q slow sum.js && test ! -f b.js && sleep 987.1; ${PASS}`, "watch = ['sum.js']"),
  );
  world.write({ 'sum.js': 'slow' });
  await until(() => processes().some(({ command }) => command.startsWith('sleep 987.1')));
  world.write({ 'b.js': '' });
  const { lastRun } = await settled();
  deepEqual([lastRun.status, runs(world)], ['passed', 2]);
  match(lastRun.report, /sum\.js changed/);
  ok(!processes().some(({ command }) => command.startsWith('sleep 987.1')));
});

test('what tests write starts no loop', async (t) => {
  for (const [writing, most] of [
    ['date +%N > "out-$$.json"; date +%N > last.json', 1],
    ['date +%N > state.json', 2],
    ['date +%N > made.js', 9],
  ]) {
    const { world, settled } = await watching(t, { ...suite(`${writing}; sleep 0.1; ${JUDGE}`), 'state.json': '' });
    world.write({ 'sum.js': 'good 2' });
    equal((await settled()).lastRun.status, 'passed');
    const first = runs(world);
    await sleep(400);
    ok(first <= most && runs(world) === first, `${writing}: ${first}, ${runs(world)}`);
    world.write({ 'sum.js': 'bad' });
    equal((await settled()).lastRun.status, 'failed');
  }
});

test("watch reads Test Running Agent's file, and editors hear it with the token", async (t) => {
  const world = new World(t, {
    'app/src/sum.js': 'good',
    'test-agent.config.json': {
      projectRoot: './app',
      debounceMs: 20,
      excludePatterns: ['**/*.gen.js'],
      mcp: { enabled: true },
      jira: { enabled: false },
      criticalPaths: { enabled: true, paths: ['src/pay'] },
      testSuites: [
        {
          type: 'custom',
          command: `cd src; ${JUDGE}`.replace('../runs', '../../runs'),
          pattern: 'x',
          watchPattern: 'src/sum.*',
        },
        { type: 'jest', enabled: false },
      ],
    },
  });
  const child = world.spawn(['watch', '--cursor-port', '0'], { REHEARSE_TOKEN: TOKEN });
  await until(() => /Watching .*app for junit\./.test(child.out));
  match(child.err, /`mcp` settings .* do nothing/);
  const url = /http:\/\/\S+/.exec(child.err)[0].replace('http', 'ws');
  for (const [address, options, status] of [
    [url, {}, /401/],
    [`${url}/?token=${TOKEN}`, { origin: 'http://evil.example' }, /403/],
  ]) {
    match((await once(new WebSocket(address, options), 'error'))[0].message, status);
  }
  const [socket, frames] = [new WebSocket(`${url}/?token=${TOKEN}`), []];
  t.after(() => socket.terminate());
  socket.on('message', (text) => frames.push(JSON.parse(text)));
  const next = async (type) =>
    frames.splice(0, 1 + frames.indexOf(await until(() => frames.find((it) => it.type === type)))).at(-1).data;
  equal((await next('status')).agentReady, true);

  world.write({ 'app/src/a.gen.js': '', 'app/src/sum.js': 'bad' });
  deepEqual((await next('file-change')).files, ['src/sum.js']);
  const [result] = await next('test-result');
  deepEqual([result.success, result.filesTriggered, result.tests[0].line], [false, ['src/sum.js'], 3]);
  socket.send('nonsense');
  match((await next('error')).message, /not a command/);
  socket.send(JSON.stringify({ type: 'run-tests', data: { suites: [{ command: 'touch owned' }] } }));
  equal((await next('test-result')).length, 1);
  world.write({ 'app/src/payments/card.js': '' });
  await until(() => /card\.js is on a critical path/.test(child.out));
  child.kill('SIGINT');
  equal((await child.done).code, 0);
  match((await world.cli(['watch', '-c', 'missing.json'])).text, /missing\.json: No such file/);
});

test('an agent watches another folder, and names suites but no commands', async (t) => {
  const [world, other] = [new World(t), new World(t, suite(JUDGE))];
  const agent = await world.stdio(['--tools', 'watch']);
  match(await agent.fails('start_watching'), /no tests were found/);
  await agent.ok('start_watching', { projectPath: other.dir });
  match(await agent.ok('run_tests', { suites: ['unit'] }), /unit passed/);
  match(await agent.ok('run_tests', { files: ['README.md'] }), /No test is affected/);
  match(await agent.fails('run_tests', { suites: ['touch x'] }), /no suite/);
  other.write({ 'sum.js': 'bad' });
  match(await agent.fails('run_tests', { files: ['sum.js'] }), /1 is not 2/);
});

test('scenarios run in the browser, and one that checks nothing fails', async (t) => {
  const web = await site(t, { '/': '<button onclick="this.textContent = \'Bought\'">Buy</button>' });
  const world = new World(t, {
    'rehearse.toml': '[run]\nstep_timeout = 1',
    'scenarios/buy.json': {
      name: 'buy',
      description: 'Buying',
      steps: ['Click the Buy button', "Verify that 'Bought' is shown"],
    },
    'test-agent.config.json': {
      stagehand: {
        enabled: true,
        baseUrl: 'http://127.0.0.1:9',
        scenariosPath: './scenarios',
        scenarios: [
          { name: 'idle', steps: ['Click Buy'] },
          { name: 'vague', steps: ['Do stuff'] },
          { name: 'wrong', steps: ["Verify 'Sold' is shown"] },
        ],
      },
    },
  });
  const agent = await world.stdio(['--tools', 'watch']);
  match(await agent.ok('run_e2e', { scenario: 'buy', baseUrl: web.url }), /passed.*: 1 passed/);
  const all = await agent.fails('run_e2e', { baseUrl: web.url });
  match(all, /1 passed, 3 failed[^]*checks nothing[^]*step 1 is not a plain-English step[^]*Sold/);
  doesNotMatch(all, /\n {2}buy\n/);
  match(await agent.fails('run_e2e', { scenario: 'by' }), /no scenario `by`/);
});

test('the runs of another project that is watched are kept as its own', async (t) => {
  const [world, other] = [new World(t, { 'qa/a.yaml': [sh('false')] }), new World(t, { 'qa/a.yaml': [sh('true')] })];
  await world.cli(['run']);
  const agent = await world.stdio(['--tools', 'watch']);
  await agent.ok('start_watching', { projectPath: other.dir });
  match(await agent.ok('run_tests'), /passed/);
  equal((await world.cli(['run', '--last-failed'])).code, 1);
});
