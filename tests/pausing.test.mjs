import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { site } from './support/site.mjs';
import { World, go, see, sh, until } from './support/world.mjs';

const COUNTER =
  '<title>Counter</title><button onclick="this.nextSibling.textContent++">Add</button><output>0</output> <a href="/next">Next</a>';
const add = { action: 'click', selector: 'role=button[name="Add"]' };
const COUNT = [go('/'), add, add, see('2', 'output')];

async function project(t, files = {}, settings = '') {
  const web = await site(t, { '/': COUNTER, '/next': '<h1>Second</h1>' });
  const world = new World(t, {
    'rehearse.toml': `base_url = "${web.url}"\n[run]\nstep_timeout = 1\n${settings}`,
    'qa/count.yaml': COUNT,
    ...files,
  });
  return Object.assign(world, { web });
}

test('pauseAt stops after a step, lends the page, and continue ends the test', async (t) => {
  const world = await project(t);
  const agent = await world.stdio();
  assert.match(await agent.fails('run_code', { code: '1' }), /start_browser, or run_test/);
  const paused = await agent.json('run_test', { test: 'count', pauseAt: 2, timeout: 3000 });
  assert.equal(paused.status, 'paused');
  assert.deepEqual(paused.pausedAfter, { index: 2, name: 'click role=button[name="Add"]', status: 'success' });
  assert.deepEqual(
    [paused.page.url, paused.page.title, paused.page.contentSize > 100],
    [`${world.web.url}/`, 'Counter', true],
  );
  assert.match(await agent.ok('snapshot'), /status: 1/);
  assert.match(
    await agent.fails('run_code', { code: "I.see('nowhere', step.timeout(3))" }),
    /nowhere/,
    "its time is not the test's",
  );
  assert.match(await agent.fails('save_case', { name: 'x' }), /paused test/);
  const ended = await agent.json('continue');
  assert.deepEqual(
    [ended.status, ended.message, ended.reporterJson.stats],
    ['completed', 'Passed', { tests: 1, passes: 1, failures: 0 }],
  );
  assert.match(await agent.fails('continue'), /No test is paused/);
  assert.match(await agent.fails('snapshot'), /start_browser, or run_test/);
});

test('text and patterns pause at every match, in flows too, and stick to no later run', async (t) => {
  const world = await project(t, {
    'qa/flow.yaml': {
      define: { twice: { steps: [add, add] } },
      steps: [go('/'), { action: 'call', flow: 'twice', timeout: 2 }, see('2', 'output')],
    },
  });
  const agent = await world.stdio();
  for (const [name, pauseAt, stops] of [
    ['count', 'CLICK role', [2, 3]],
    ['count', '/^ASSERT|am on page/i', [1, 4]],
    ['flow', 'click', [2, 2]],
  ]) {
    const seen = [];
    let reply = await agent.json('run_test', { test: name, pauseAt });
    for (; reply.status === 'paused'; reply = await agent.json('continue', { execution_id: reply.execution_id })) {
      seen.push(reply.pausedAfter.index);
      if (name === 'flow') await sleep(1100);
    }
    assert.deepEqual([seen, reply.status], [stops, 'completed']);
  }
  assert.match(await agent.fails('run_test', { test: 'count', grep: 'other' }), /has `other` in its name/);
  assert.equal((await agent.json('run_test', { test: 'count' })).status, 'completed');
  assert.match((await agent.json('run_test', { test: 'count', pauseAt: 'nothing' })).note, /matched no step/);
  assert.match(await agent.fails('run_test', { test: 'count', pauseAt: 9 }), /last step is number 4/);
  assert.match(await agent.fails('run_test', { test: 'count', pauseAt: '/(/' }), /not a regular expression/);
});

test('step by step stops at the failure too, and nothing done there changes the verdict', async (t) => {
  const world = await project(t, { 'qa/count.yaml': [go('/'), add, see('2', 'output'), add] });
  const agent = await world.stdio();
  assert.equal((await agent.json('run_step_by_step', { test: 'count' })).pausedAfter.index, 1);
  assert.equal((await agent.json('continue')).pausedAfter.index, 2);
  const stuck = await agent.json('continue');
  assert.deepEqual([stuck.status, stuck.pausedAfter.status], ['paused', 'failed']);
  assert.match(stuck.error, /expected: "2"/);
  await agent.ok('run_code', { code: "I.click('Add'); I.see('2', 'output')" });
  const { status, error } = await agent.json('continue');
  assert.equal(status, 'failed');
  assert.match(error, /seen: +"1"/);
});

test('a pass that had help says so, and a pause step does nothing unattended', async (t) => {
  const world = await project(t, {
    'qa/count.yaml': [go('/'), { action: 'pause' }, see('1', 'output')],
    'qa/idle.yaml': [{ action: 'pause' }, sh('true')],
  });
  const agent = await world.stdio();
  assert.equal((await agent.json('run_test', { test: 'count' })).status, 'paused');
  await agent.ok('run_code', { code: "I.click('Add')" });
  const { assisted, message } = await agent.json('continue');
  assert.deepEqual([assisted, /run it again/.test(message)], [true, true]);
  assert.equal((await world.cli(['run', 'qa/idle.yaml'])).code, 0);
});

test('the pause plugin has each of its triggers', async (t) => {
  const steps = [go('/'), add, { action: 'click', selector: 'text=Next' }, see('Second')];
  const world = await project(t, {
    'qa/walk.yaml': `steps:\n${steps.map((step) => `- ${JSON.stringify(step)}\n`).join('')}`,
    'qa/red.yaml': [go('/'), see('absent')],
  });
  const agent = await world.stdio();
  const cases = [
    ['walk', { on: 'step' }, [null]],
    ['walk', { on: 'test' }, [4]],
    ['walk', true, []],
    ['red', true, [2]],
    ['walk', { on: 'file', path: 'walk', line: 4 }, [2]],
    ['walk', { on: 'url', pattern: '/ne*t' }, [3]],
  ];
  for (const [name, pause, stops] of cases) {
    const seen = [];
    for (
      let reply = await agent.json('run_test', { test: name, plugins: { pause } });
      reply.status === 'paused';
      reply = await agent.json('continue')
    )
      seen.push(reply.pausedAfter?.index ?? null);
    assert.deepEqual(seen, stops, JSON.stringify(pause));
  }
});

test('a paused test holds a slot; cancel, stop_browser and the TTL each end it, with its teardown', async (t) => {
  const world = await project(t, { 'qa/count.yaml': { steps: COUNT, teardown: [see('Add'), sh('echo down >> log')] } });
  const agent = await world.stdio([], { REHEARSE_MAX_SESSIONS: '1', REHEARSE_SESSION_TTL: '2' });
  const ways = [
    (execution_id) => agent.ok('cancel', { execution_id }),
    () => agent.ok('stop_browser'),
    () => sleep(2600),
  ];
  for (const [index, end] of ways.entries()) {
    const { execution_id } = await agent.json('run_test', { test: 'count', pauseAt: 1 });
    assert.match(await agent.fails('start_browser'), /limit of 1/);
    await end(execution_id);
    await until(
      async () => (await agent.json('get_execution_status', { execution_id, wait: true })).status === 'stopped',
    );
    const { error } = await agent.json('get_execution_status', { execution_id });
    assert.match(error, [/cancelled/, /it was stopped/, /expired/][index]);
    assert.doesNotMatch(error, /teardown/);
    assert.equal(world.read('log'), 'down\n'.repeat(index + 1));
  }
  await agent.open();
});

test('a timeout of continue stops the work', async (t) => {
  const world = await project(t, { 'qa/slow.yaml': [sh('true'), sh('sleep 20; touch late')] });
  const agent = await world.stdio();
  await agent.json('run_test', { test: 'slow', pauseAt: 1 });
  assert.equal((await agent.json('continue', { timeout: 200 })).status, 'stopped');
});

test('over HTTP a paused test is named by its id, through MCP and REST', async (t) => {
  const server = await (await project(t)).http();
  const agent = await server.mcp();
  const { session, execution_id } = await server.api('POST /api/execution/test', { test: 'count', pauseAt: 3 });
  assert.deepEqual(
    (await server.api('GET /api/sessions')).sessions.map(({ id, kind }) => [id, kind]),
    [[session, 'paused_test']],
  );
  assert.match(await agent.fails('continue'), /`execution_id` is required/);
  assert.match(await agent.ok('snapshot', { session }), /status: 2/);
  assert.equal((await server.api(`POST /api/execution/${execution_id}/continue`)).status, 'completed');
});

test('rehearse run -p pause, and rehearse shell, take commands from their input', async (t) => {
  const world = await project(t, { 'qa/red.yaml': [go('/'), add, see('5', 'output')] });
  const run = world.spawn(['run', 'qa/red.yaml', '-p', 'pause']);
  run.stdin.end("I.grabTextFrom('output')\ncontinue\n");
  assert.equal((await run.done).code, 1);
  assert.match(run.out, /red is paused after step 3[^]*Returned: 1[^]*FAIL/);

  const shell = world.spawn(['shell', '/']);
  shell.stdin.end(
    "for (const _ of [1, 2]) {\n  I.click('Add');\n}\nI.see('2', 'output')\nsnapshot Add\nsave two clicks\nexit\nI.click('never')\n",
  );
  const { code, text } = await shell.done;
  assert.equal(code, 0, text);
  assert.match(text, /Done: 2 steps[^]*button "Add"[^]*two-clicks\.yaml\. Its replay passed/);

  const failing = world.spawn(['shell', '/']);
  failing.stdin.end("I.see('absent')\n");
  assert.equal((await failing.done).code, 1);
  assert.deepEqual(world.browsers(), []);
});
