import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { ElicitRequestSchema, LoggingMessageNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { PASSWORD, SIGN_IN, accounts } from './support/accounts.mjs';
import { site } from './support/site.mjs';
import { World, sh, until } from './support/world.mjs';

const testId = (report) => /test id ([\w-]+)/.exec(report)[1];

test('a task in plain English passes with no account, and its test replays without its password being written', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  assert.match(await agent.ok('ensure_installed'), /no account[^]*update_configuration/);
  const { report, sessionId } = await agent.task(`${SIGN_IN}\nVerify that 'Welcome' is shown`, { url: world.web.url });
  assert.match(
    report,
    /Status: closed\. It succeeded[^]*Held: assert body contains "Welcome"[^]*set that in the environment/,
  );

  const { test_run_id } = await agent.json('run_automated_tests', { test_ids: [testId(report)] });
  assert.match(
    await agent.ok('monitor_session', { sessionId: test_run_id, wait: true }),
    /It succeeded[^]*1 of 1 test passed/,
  );
  const {
    test_runs: [run],
  } = await agent.json('search_automated_test_runs', { run_id: test_run_id });
  assert.deepEqual([run.run_status, run.test_id, run.pfs_num_observations], ['passed', testId(report), 1]);
  assert.match(
    await agent.ok('search_automated_tests', { testId: testId(report) }),
    /role=button\[name=\\"Continue\\"\]/,
  );
  assert.equal((await world.cli(['run'], { APP_PASSWORD: PASSWORD })).code, 0);

  const later = await world.stdio();
  const {
    sessions: [stored],
  } = await later.json('search_sessions', { query: 'CONTINUE button' });
  assert.deepEqual([stored.id, stored.data.status, stored.data.test_id], [sessionId, 'closed', testId(report)]);
  assert.ok(!(report + JSON.stringify(stored) + world.everythingWritten()).includes(PASSWORD));
});

test('a check that does not hold is a failure, and nothing is saved', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  const { report, respond } = await agent.task(
    `${SIGN_IN.replace(PASSWORD, 'mistaken1')} Verify that 'Welcome' is shown`,
    { url: world.web.url },
  );
  assert.match(report, /Status: closed\. It failed[^]*Result: failure[^]*seen: .*Wrong password/);
  assert.doesNotMatch(report, /mistaken1/);
  assert.ok(!world.has('qa'));
  await assert.rejects(respond('retry'), /is closed/);
  assert.match(
    (await agent.task("Verify that 'x' is not shown", { url: `${world.web.url}/status/500` })).report,
    /It failed[^]*answered 500/,
  );
});

test('it asks rather than guesses, and succeeds only after a check', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  const session = await agent.task('Go to /login. Click Continue. Sign in somehow. Verify that it worked', {
    url: world.web.url,
  });
  assert.match(
    session.report,
    /need_user_input[^]*"Click Continue\." could not be done[^]*2 elements match[^]*Context: <page[^]*textbox "Email"/,
  );
  assert.match(await session.respond('whichever'), /need_user_input[^]*not a step that is understood without a model/);
  assert.match(await session.respond('skip'), /Question: "Sign in somehow\.\s+Verify that it worked"/);
  assert.match(
    await session.respond(
      `I.fillField('Email', 'a@example.com'); I.fillField('Password', '${PASSWORD}'); I.pressKey('Enter')`,
    ),
    /needs a check/,
  );
  assert.match(await session.respond("Verify that 'Goodbye' is shown"), /need_user_input[^]*expected: "Goodbye"/);
  assert.match(await session.respond("Verify that 'Welcome' is shown"), /It succeeded[^]*Skipped: Click Continue/);
  assert.ok(!world.everythingWritten().includes(PASSWORD));

  const unproved = await agent.task('Go to /login', { url: world.web.url });
  assert.match(unproved.report, /No check after the last action/);
  assert.match(await unproved.respond("Verify that 'Email' is shown, and go to /"), /No check after the last action/);
  assert.match(await unproved.say('close'), /It failed[^]*Nothing was proved or saved/);
  assert.equal(fs.readdirSync(world.path('qa')).filter((name) => name.endsWith('.yaml')).length, 1);
});

test('a question is put to the user through elicitation, once', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio([], {}, { elicitation: {} });
  const [asked, answers] = [
    [],
    [{ action: 'accept', content: { answer: "Verify that 'Notes' is shown" } }, { action: 'decline' }],
  ];
  agent.client.setRequestHandler(ElicitRequestSchema, ({ params }) => answers[asked.push(params.message) - 1]);
  assert.match((await agent.task('Check that all is well', { url: world.web.url })).report, /It succeeded/);
  const declined = await agent.task('Check that all is well', { url: world.web.url });
  assert.match(declined.report + (await declined.monitor()), /need_user_input[^]*need_user_input/);
  assert.deepEqual(
    asked.map((message) => message.includes('all is well')),
    [true, true],
  );
});

test('the app configuration signs sessions in, keeps what is not given, and shows no password', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  const said = [
    await agent.ok('update_configuration', {
      base_url: world.web.url,
      login_url: '/login',
      login_username: 'a@example.com',
      login_password: PASSWORD,
      vp_type: 'mobile',
    }),
  ];
  said.push(
    await agent.ok('update_configuration', { login_url: `${world.web.url}/login` }),
    await agent.ok('get_configuration'),
  );
  assert.deepEqual((({ vp_type, login_password }) => [vp_type, login_password])(JSON.parse(said[2]).data.app_config), [
    'mobile',
    '***',
  ]);
  assert.match(await agent.fails('update_configuration', { vp_type: 'watch' }), /big_desktop/);

  const { report } = await agent.task(
    "Type 'milk' in the Note field and click Save. Verify that 'Saved milk' is shown",
  );
  assert.match(report, /It succeeded/);
  assert.match(
    (await agent.task("Click 'Sign in'. Verify that the URL contains /login")).report,
    /It succeeded/,
    'a task about signing in starts signed out',
  );
  assert.match(world.read('qa/verify-that-saved-milk-is-shown.yaml'), /viewport: mobile[^]*env\.APP_LOGIN_PASSWORD/);
  assert.equal((await world.cli(['run'])).code, 0);
  assert.ok(!(said.join() + report).includes(PASSWORD));

  await agent.ok('update_configuration', { login_password: 'n0t-the-one' });
  assert.match(
    (await agent.task("Verify that 'Welcome' is not shown")).report,
    /It failed[^]*login or first page failed/,
  );
});

test('a login that is refused fails, and a newsletter box gets no user name', async (t) => {
  const form = (action, more = '') =>
    `<form action=${action} method=post><input aria-label=Email>${more}<button>Next</button></form>`;
  const web = await site(null, {
    '/': '<h1>Home</h1>',
    '/first': `${form('/second')}<footer>${form('/subscribe')}</footer>`,
    '/second': '<form action=/ method=post><input type=password aria-label=Password></form>',
    '/late': `<form onsubmit="this.hidden = true; setTimeout(() => { location = '/?late' }, 900); return false"><input><input type=password><button>Go</button></form>`,
    '/refusing': form('/denied', '<input type=password>'),
    '/denied': (_, response) => response.writeHead(401, { 'content-type': 'text/html' }).end('Sorry'),
  });
  t.after(() => web.close());
  const agent = await (await accounts(t)).stdio();
  for (const [login_url, verdict] of [
    ['/first', /It succeeded/],
    ['/late', /It succeeded/],
    ['/refusing', /It failed[^]*login/],
  ]) {
    await agent.ok('update_configuration', {
      base_url: web.url,
      login_url,
      login_username: 'a@example.com',
      login_password: PASSWORD,
    });
    assert.match((await agent.task("Verify that 'Home' is shown")).report, verdict);
  }
  assert.ok(
    web.requests.some(({ url }) => url === '/?late'),
    'a form that hides is given time to sign in',
  );
  assert.ok(!web.requests.some(({ url }) => url.includes('subscribe')));
});

test('a check before the last action proves nothing', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  const early = await agent.task("Verify that 'Notes' is shown. Click 'Sign in'", { url: world.web.url });
  assert.match(early.report, /No check after the last action/);
  const vague = await agent.task("Check the note was saved. Verify that 'Notes' is shown", { url: world.web.url });
  assert.match(await vague.respond('Wait 0.1 seconds'), /needs a check/);
});

test('a dependency leaves its state, and is run first', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  const first = testId((await agent.task(`${SIGN_IN} I should see 'Welcome'`, { url: world.web.url })).report);
  const { report } = await agent.task("Click Save. Verify that 'Saved' is shown", { dependencyId: first });
  assert.match(report, /It succeeded/);
  assert.deepEqual(
    JSON.parse(/\{[^]*/.exec(await agent.ok('search_automated_tests', { query: 'saved' }))[0]).dependency_test_ids,
    [first],
  );
  const { test_run_id, sessions } = await agent.json('run_automated_tests', { test_ids: [testId(report)] });
  assert.deepEqual(
    sessions.map((it) => it.test_id),
    [first, testId(report)],
  );
  assert.match(await agent.ok('monitor_session', { sessionId: test_run_id, wait: true }), /2 of 2 tests passed/);
  assert.match(
    await agent.fails('start_automated_session', { task: 'Reload', dependencyId: 'nothing' }),
    /no case with the id/,
  );
  assert.equal(JSON.parse(await agent.fails('run_automated_tests', { test_ids: ['nothing'] })).success, false);
});

test('a URL on another site is kept whole, and gets no login', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  await agent.ok('update_configuration', {
    base_url: 'http://127.0.0.1:9',
    login_url: '/login',
    login_username: 'me',
    login_password: PASSWORD,
  });
  assert.match(
    (await agent.task("Go to /outside. Verify that 'Elsewhere' is shown", { url: world.web.other })).report,
    /It succeeded/,
  );
  assert.equal((await world.cli(['run', '--base-url', 'http://127.0.0.1:9'])).code, 0);
});

test('a dev session does each message, and is saved when closed after a check', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio();
  const { sessionId, sessionType } = await agent.json('start_dev_session', { task: 'look around', url: world.web.url });
  const say = (action, message) => agent.ok('interact_with_session', { sessionId, action, message });
  assert.equal(sessionType, 'development');
  assert.match(await say('respond', 'Click the Sign in link'), /Status: idle[^]*textbox "Email"/);
  assert.match(await say('respond', 'Click Nothing'), /Status: idle[^]*Error: [^]*nothing matches/);
  assert.match(await say('pause'), /Status: paused/);
  assert.match(
    await agent.ok('run_code', {
      session: sessionId,
      code: "I.do('Type \"x\" in Search'); I.seeInField('Search', 'x')",
    }),
    /Done: 2 steps/,
  );
  await say('respond', "I.seeInCurrentUrl('/login')");
  assert.match(await say('close'), /It succeeded[^]*qa\/look-around\.yaml/);
  assert.match(await agent.fails('interact_with_session', { sessionId, action: 'respond' }), /needs a `message`/);
  assert.match(await agent.fails('interact_with_session', { sessionId, action: 'run' }), /unknown variant/);
});

test('monitoring wakes on the change, tells each step, and keeps a session from expiring', async (t) => {
  const world = await accounts(t);
  const agent = await world.stdio([], { REHEARSE_SESSION_TTL: '1.5', REHEARSE_MAX_SESSIONS: '2' });
  const [logs, progress] = [[], []];
  agent.client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => logs.push(params));
  const start = async (task) => (await agent.json('start_automated_session', { task, url: world.web.url })).sessionId;
  const sessionId = await start("Wait 1 second. Wait 1 second. Wait 1 second. Verify that 'Notes' is shown");
  assert.match(await agent.ok('monitor_session', { sessionId, wait: true, timeout: 0.3 }), /Status: (running|pending)/);
  assert.match(await agent.ok('interact_with_session', { sessionId, action: 'pause' }), /Status: paused/);
  const resumed = agent.ok(
    'interact_with_session',
    { sessionId, action: 'respond', message: 'continue' },
    { onprogress: (it) => progress.push(it.message) },
  );
  assert.match(await resumed, /It succeeded/);
  assert.ok(progress.includes('running: wait 1 s') && progress.at(-1).startsWith('closed'), progress.join());
  assert.deepEqual(
    [logs.at(-1).logger, logs.at(-1).data.status, logs.at(-1).data.sessionId],
    ['session_monitor', 'closed', sessionId],
  );

  const [watched, abandoned] = [await start('Ponder'), await start('Ponder')];
  assert.match(
    await agent.fails('start_dev_session', { task: 'one too many' }),
    /limit of 2[^]*reset_browser_sessions/,
  );
  for (let turn = 0; turn < 6; turn++) await agent.ok('monitor_session', { sessionId: watched }).then(() => sleep(500));
  assert.match(await agent.ok('monitor_session', { sessionId: abandoned }), /It failed[^]*expired/);
  assert.match(await agent.ok('reset_browser_sessions'), /Ended 1 session/);
  await until(async () => /were reset/.test(await agent.ok('monitor_session', { sessionId: watched })));
  const { sessions, displayed } = await agent.json('search_sessions', { limit: 2, offset: 1 });
  assert.deepEqual([displayed, sessions.map(({ id }) => id)], [2, [watched, sessionId]]);
});

test('runs tell a flaky test from a broken one', async (t) => {
  const count = 'n=$(cat $0.n 2>/dev/null || echo 0); echo $((n + 1)) > $0.n;';
  const world = new World(t, {
    'qa/flaky.yaml': [sh(`sh -c '${count} test $((n % 4)) != 2' flaky`)],
    'qa/broken.yaml': [sh(`sh -c '${count} test $n -lt 10' broken`)],
  });
  const agent = await world.stdio();
  for (let run = 0; run < 20; run++) await agent.ok('run_test', { test: 'qa' });
  const latest = {};
  for (const { name, case_id } of (await agent.json('list_tests')).tests)
    [latest[name]] = (await agent.json('search_automated_test_runs', { test_id: case_id, limit: 1 })).test_runs;
  assert.deepEqual(
    [latest.flaky.is_flaky, latest.flaky.pfs_num_observations, latest.broken.is_flaky],
    [true, 20, false],
  );
  assert.ok(
    latest.flaky.pfs_confidence_lower < 0.25 &&
      latest.flaky.pfs_confidence_upper > 0.25 &&
      latest.broken.pfs_bad_state_prob > 0.95,
    JSON.stringify(latest),
  );
  assert.equal((await agent.json('search_automated_test_runs', { limit: 100, offset: 5 })).displayed, 35);
});

test('plain English is a step in a file, and a sentence that is not understood is a mistake there', async (t) => {
  const world = await accounts(t);
  const run = (steps) =>
    world.run(`base_url: ${world.web.url}\nvars: {who: a@example.com}\nsteps:\n${steps}`, {
      env: { APP_PASSWORD: PASSWORD },
    });
  const passed = await run(`  - Go to /login
  - Type '\${who}' in the email field and '\${env.APP_PASSWORD}' in the password field
  - {do: Click the Cookies button, optional: true, timeout: 0.1}
  - {action: press, key: Enter}
  - "Verify that 'Welcome' is shown"\n`);
  assert.deepEqual([passed.code, passed.results.map(({ line }) => line)], [0, [4, 5, 5, 6, 7, 8]], passed.text);
  for (const [step, problem] of [
    ['Verify that it works', /:4:5: this sentence is not understood/],
    ["Verify that 'Total: 5' is shown", /double quotes/],
    ["Verify that 'Order #5' is shown", /not understood/],
    ['Click e5', /a ref means nothing/],
  ]) {
    const { code, text } = await run(`  - ${step}\n`);
    assert.ok(code === 2 && problem.test(text), text);
  }
});

test("QA-Use's surface is there, within the budget, and names only tools that exist", async (t) => {
  const { client } = await new World(t).stdio(['mcp']);
  const { tools } = await client.listTools();
  assert.ok(JSON.stringify(tools).length < 16000, `${JSON.stringify(tools).length} bytes`);
  const names = tools.map(({ name }) => name);
  const texts = tools.map(({ description }) => description);
  for (const guide of ['getting-started', 'workflows', 'tools'])
    texts.push((await client.readResource({ uri: `qa-use://guides/${guide}` })).contents[0].text);
  const kinds = ['login', 'forms', 'E-commerce', 'navigation', 'accessibility', 'performance', 'mobile', 'other'];
  const prompts = await Promise.all(
    kinds.map(
      async (test_type) =>
        (await client.getPrompt({ name: 'aaa_test', arguments: { test_type } })).messages[0].content.text,
    ),
  );
  assert.equal(new Set(prompts.map((text) => /^Act: .*/m.exec(text)[0])).size, kinds.length);
  for (const [name] of [...texts, ...prompts]
    .join()
    .matchAll(/\b[a-z]+(_[a-z]+)*_(session|sessions|tests|runs|configuration|installed|server)\b/g))
    assert.ok(names.includes(name), name);
  await assert.rejects(client.getPrompt({ name: 'other' }), /aaa_test/);
  assert.match(
    (await client.callTool({ name: 'register_user', arguments: { email: 'a@example.com' } })).content[0].text,
    /No account is needed/,
  );
});
