import assert from 'node:assert/strict';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { World, check, go, see, sh, until } from './support/world.mjs';

const HOOKS = ['bootstrap', 'before_suite', 'before_test', 'after_test', 'after_suite', 'teardown'];

/** Every hook logs its name, and then runs any `more` of its own. */
function hooked(t, more = {}, files = {}) {
  const hooks = HOOKS.map(
    (hook) => `${hook} = [{ action = "exec", command = "echo ${hook} >> log" }, ${more[hook] ?? ''}]\n`,
  );
  const world = new World(t, {
    'rehearse.toml': `[hooks]\n${hooks.join('')}`,
    'qa/a.yaml': [sh('echo a >> log')],
    'qa/b.yaml': [sh('echo b >> log')],
    log: '',
    ...files,
  });
  world.taken = () => {
    const log = world.read('log').trim().split('\n').join(' ');
    world.write({ log: '' });
    return log;
  };
  return world;
}
const FAIL = '{ action = "exec", command = "exit 3" }';

test('a run has each hook once, and the test hooks for each test', async (t) => {
  const world = hooked(t);
  assert.equal((await world.cli(['run', '-j', '1'])).code, 0);
  assert.equal(
    world.taken(),
    'bootstrap before_suite before_test a after_test before_test b after_test after_suite teardown',
  );
  await world.cli(['doctor']);
  assert.equal(world.taken(), '');
});

test('sessions and runs share one bootstrap, and teardown waits for the last', async (t) => {
  const world = hooked(t);
  const agent = await world.stdio();
  const first = await agent.open();
  assert.equal(world.taken(), 'bootstrap before_suite before_test');
  await agent.ok('run_test', { test: 'qa/a.yaml', plugins: { aiTrace: true } });
  assert.equal(world.taken(), 'before_suite before_test a after_test after_suite');
  const second = await agent.open();
  await first.stop();
  assert.equal(world.taken(), 'before_suite before_test after_test after_suite');
  await second.stop();
  assert.equal(world.taken(), 'after_test after_suite teardown');
  await Promise.all([agent.open(), agent.open(), agent.open()]);
  assert.equal(world.taken().match(/bootstrap/g).length, 1);
});

test('expiry, a lost browser and shutdown run the after hooks', async (t) => {
  const world = hooked(t);
  const whole = HOOKS.join(' ');
  const ended = async () => {
    await until(() => world.read('log').includes('teardown'));
    return world.taken();
  };
  await (await world.stdio([], { REHEARSE_SESSION_TTL: '0.5' })).open();
  assert.equal(await ended(), whole);
  const agent = await world.stdio();
  await agent.open();
  for (const { pid } of world.browsers())
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      /* It went with its parent. */
    }
  assert.equal(await ended(), whole);
  await agent.open();
  await agent.client.close();
  assert.equal(await ended(), whole);
});

test('a hook that fails fails the run or the session, and what began is still ended', async (t) => {
  const logs = {
    bootstrap: 'bootstrap teardown',
    before_suite: 'bootstrap before_suite after_suite teardown',
    before_test: 'bootstrap before_suite before_test after_test after_suite teardown',
  };
  for (const hook of HOOKS) {
    const world = hooked(t, { [hook]: FAIL });
    const { code, text } = await world.cli(['run', 'qa/a.yaml']);
    assert.equal(code, 1, hook);
    assert.ok(text.includes(`rehearse.toml hooks.${hook}:2`), text);
    assert.equal(world.taken(), logs[hook] ?? 'bootstrap before_suite before_test a after_test after_suite teardown');

    const agent = await world.stdio();
    if (!logs[hook]) await agent.open();
    assert.ok((await agent.fails(logs[hook] ? 'start_browser' : 'stop_browser')).includes(`hooks.${hook}:2`));
    assert.match(await agent.fails('snapshot'), /No session is open/);
    await until(() => world.read('log').includes('teardown'));
  }
});

test("hooks pass on variables, keep what they launch, and act on the test's page", async (t) => {
  const web = await site(t, { '/': '<p>Start</p>' });
  const world = hooked(
    t,
    {
      bootstrap: `{ action = "launch", command = "echo $$ > pid; sleep 100" }, { action = "exec", command = "echo hush-hush | tr a-z A-Z" }, { action = "capture", from = "stdout", into = "apiToken" }`,
      before_test: `{ action = "navigate", url = "${web.url}" }, { action = "script", code = "a => { document.title = a.camelCase }", args = [{ camelCase = "Kept" }] }`,
    },
    {
      'qa/a.yaml': [
        see('Start'),
        check('title_equals', 'Kept'),
        sh('kill -0 $(cat pid) && test ${apiToken} = $(echo hush-hush | tr a-z A-Z) && echo ${apiToken}'),
      ],
    },
  );
  const { code, out, err } = await world.cli(['run', 'qa/a.yaml', '--json']);
  assert.equal(code, 0, err);
  assert.equal(JSON.parse(out).tests[0].results.length, 3);
  assert.ok(!(out + world.everythingWritten()).includes('HUSH-HUSH'));
  assert.throws(() => process.kill(Number(world.read('pid')), 0));

  const page = await (await world.stdio()).open();
  await page.ok("I.see('Start')");
  assert.equal((await page.save()).step_count, 1);
});

test("a hook's output is not the test's to check, and what it launched must not die", async (t) => {
  const borrowed = hooked(
    t,
    { before_test: '{ action = "exec", command = "echo seeded" }' },
    { 'qa/a.yaml': [check('stdout_contains', 'seeded')] },
  );
  assert.equal((await borrowed.cli(['run', 'qa/a.yaml'])).code, 1);
  const dying = new World(t, {
    'rehearse.toml': '[hooks]\r\nbootstrap = [{ action = "launch", command = """\r\nsleep 0.3\r\nexit 7\r\n""" }]\r\n',
    'qa/a.yaml': [sh('sleep 1')],
  });
  assert.match((await dying.cli(['run'])).text, /FAIL[^]*exit code 7/);
});

test('a mistake in a hook is reported before anything runs', async (t) => {
  const world = hooked(t, { after_suite: '{ action = "clik" }' }, { 'qa/a.yaml': [go('/')] });
  for (const command of ['run', 'validate']) {
    const { code, err } = await world.cli([command]);
    assert.equal(code, 2);
    assert.match(err, /rehearse\.toml hooks\.after_suite:2:[^]*try `click`/);
  }
  assert.equal(world.taken(), '');
});

test('an interrupt during bootstrap still runs the teardown', async (t) => {
  const world = hooked(t, { bootstrap: '{ action = "exec", command = "sleep 60" }' });
  const run = world.spawn(['run']);
  await until(() => world.read('log'));
  run.kill('SIGINT');
  assert.equal((await run.done).code, 1);
  assert.equal(world.taken(), 'bootstrap teardown');
});
