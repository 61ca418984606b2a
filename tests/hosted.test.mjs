import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { LoggingMessageNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { KEY, STORED_PASSWORD, hosted } from './support/hosted.mjs';
import { site } from './support/site.mjs';
import { TOKEN, until } from './support/world.mjs';

const dev = async (agent, more) => (await agent.json('start_dev_session', { task: 'look', ...more })).sessionId;
const closes = (service) =>
  service
    .to('POST /vibe-qa/new-event')
    .filter(({ body }) => body.event_data.type === 'close')
    .map(({ body }) => body.group_key);

test('the service drives a local page through the tunnel, which closes with its last session', async (t) => {
  const { world, service, servers, browsers } = await hosted(t);
  const web = await site(t, { '/': '<h1>On this machine</h1>' });
  const agent = await world.stdio([], {
    QA_USE_REGION: 'us',
    QA_USE_HEADERS: '{"X-Team": "qa", "Authorization": "Bearer key-of-another"}',
  });
  const logs = [];
  agent.client.setNotificationHandler(LoggingMessageNotificationSchema, ({ params }) => logs.push(params));
  assert.match(await agent.ok('ensure_installed'), /key is valid[^]*playwright-core 1\.58\.0[^]*Name: Shop/);
  const { report } = await agent.task('Read the heading', { url: web.url, dependencyId: 't1' });
  assert.match(report, /Status: closed\. It succeeded\.\nTask: Read the heading[^]*Read On this machine/);

  const [
    {
      body: { ws_url, ...body },
      headers,
    },
  ] = service.to('POST /vibe-qa/sessions');
  assert.deepEqual(body, {
    task: 'Read the heading',
    url: web.url,
    start_url: web.url,
    dep_id: 't1',
    source: 'mcp',
    region: 'us',
    autopilot: true,
    use_storage_path: false,
    persist: true,
  });
  assert.deepEqual([headers['x-team'], headers.authorization], ['qa', `Bearer ${KEY}`]);
  assert.deepEqual([...new Set(logs.map(({ logger }) => logger))], ['global_browser', 'session_monitor']);
  assert.ok(!(JSON.stringify(logs) + report + (await agent.ok('search_sessions'))).includes(new URL(ws_url).pathname));
  await until(
    () =>
      !servers().length && !browsers().length && !fs.readdirSync(world.tmp).some((name) => name.includes('playwright')),
  );
});

test('a password in a hosted task reaches the service, and no reply', async (t) => {
  const { world, service } = await hosted(t);
  const agent = await world.stdio();
  const sessionId = await dev(agent, { task: 'Log in as admin with password Sekr1t-aa' });
  assert.match(service.to('POST /vibe-qa/sessions')[0].body.task, /Sekr1t-aa/);
  for (const reply of [await agent.ok('monitor_session', { sessionId }), await agent.ok('search_sessions')])
    assert.match(reply, /with password \*\*\*/);
});

test('starts share one browser, keep to the limit, and let nothing but the secret path through', async (t) => {
  const { world, service, tunnels, servers } = await hosted(t);
  const agent = await world.stdio([], { REHEARSE_MAX_SESSIONS: '3' });
  const replies = await Promise.all(Array.from({ length: 5 }, () => agent.call('start_dev_session', { task: 'look' })));
  assert.deepEqual(
    replies.filter(({ isError }) => isError).map(({ text }) => /limit of 3/.test(text)),
    [true, true],
  );
  const [server, ...others] = servers();
  const urls = new Set(service.to('POST /vibe-qa/sessions').map(({ body }) => body.ws_url));
  assert.deepEqual([others, urls.size], [[], 1]);
  const [wsUrl] = urls;
  for (const route of ['/json', `${new URL(wsUrl).pathname}/../json`, '/json/version'])
    assert.equal(await tunnels.status(wsUrl, route), 404);
  assert.equal(await tunnels.status(wsUrl, '/'), 426);
  await assert.rejects(tunnels.read(wsUrl.replace(/\w+$/, 'guess'), 'about:blank'), /404/);
  const config = JSON.parse(fs.readFileSync(/--config (\S+)/.exec(server.command)[1]));
  assert.deepEqual(
    [config.host, config.chromiumSandbox],
    ['127.0.0.1', process.getuid() !== 0 && process.env.REHEARSE_SANDBOX !== 'false'],
  );

  await agent.ok('interact_with_session', { sessionId: 'agent/1', action: 'close' });
  await dev(agent);
  assert.deepEqual(
    servers().map(({ pid }) => pid),
    [server.pid],
  );
  await dev(await world.stdio());
  assert.equal(await tunnels.tunnels(), 2, 'a second process with the same key has a tunnel of its own');
});

test('expiry, reset and the end of input each close the remote session once', async (t) => {
  const { world, service, servers } = await hosted(t);
  const agent = await world.stdio([], { REHEARSE_SESSION_TTL: '1' });
  const watched = await dev(agent);
  service.sessions[watched].data.status = 'running';
  assert.match(await agent.ok('monitor_session', { sessionId: watched, wait: true, timeout: 2.5 }), /Status: running/);
  assert.deepEqual(closes(service), []);
  await until(() => closes(service).length);
  const reset = await dev(agent);
  await agent.ok('reset_browser_sessions');
  const closed = await dev(agent);
  await agent.ok('interact_with_session', { sessionId: closed, action: 'close' });
  const left = await dev(agent);
  await agent.client.close();
  assert.deepEqual([closes(service), servers()], [[watched, reset, closed, left], []]);
});

test('a run that has finished, and a start that fails, give back the slot and the browser', async (t) => {
  const { world, service, tunnels, servers } = await hosted(t);
  const agent = await world.stdio([], { REHEARSE_MAX_SESSIONS: '1' });
  assert.equal((await agent.json('run_automated_tests', { test_ids: ['t1', 't2'] })).test_run_id, 'batch-1');
  assert.match(await agent.fails('start_dev_session', { task: 'look' }), /limit of 1/);
  assert.deepEqual((await agent.json('search_automated_test_runs', { run_id: 'batch-1' })).test_runs, service.runs);
  for (const run of service.runs) run.run_status = 'passed';
  await until(() => !servers().length);

  service.overrides['POST /vibe-qa/sessions'] = (send) =>
    send(503, { detail: [{ loc: ['body', 'task'], msg: 'busy' }] });
  assert.match(await agent.fails('start_dev_session', { task: 'look' }), /unavailable[^]*body\.task: busy/);
  assert.equal(service.to('POST /vibe-qa/sessions').length, 1, 'creating is not safe to repeat');
  await until(() => !servers().length);
  await tunnels.stop();
  assert.match(await agent.fails('start_dev_session', { task: 'look' }), /relay cannot be reached/);
  await until(() => !servers().length);
  await agent.ok('run_automated_tests', { test_ids: ['t1'], ws_url: 'ws://127.0.0.1:9/own' });
  assert.equal(service.to('POST /vibe-qa/run-tests').at(-1).body.ws_url, 'ws://127.0.0.1:9/own');
});

test('reports tell the verdict, the question and the issues, and waiting ends on a 404', async (t) => {
  const { world, service } = await hosted(t);
  const agent = await world.stdio();
  const data = {
    status: 'pending',
    history: [{ task: 'Buy', status: 'failed', intents: [{ intent: { type: 'click' } }] }],
  };
  service.sessions['a/../b'] = { id: 'row', status: 'active', data };
  const monitor = () => agent.ok('monitor_session', { sessionId: 'a/../b', wait: true });
  const waiting = monitor();
  await sleep(700);
  Object.assign(data, {
    status: 'need_user_input',
    pending_user_input: { question: 'Which card?', priority: 'high', reasoning: 'Two are stored' },
  });
  assert.match(
    await waiting,
    /Question: Which card\?\nPriority: high[^]*Latest steps: click[^]*Context: Two are stored/,
  );
  await agent.ok('interact_with_session', { sessionId: 'a/../b', action: 'respond', message: 'The first' });
  assert.deepEqual(service.calls.at(-1).body, {
    group_key: 'a/../b',
    event_type: 'test_agent_2.event.incoming',
    event_data: { type: 'response', message: 'The first' },
  });
  Object.assign(data, {
    status: 'closed',
    last_done: {
      status: 'failure',
      message: 'Declined',
      issues: [{ title: 'No total', description: 'It is blank', severity: 'blocker', issue_type: 'bug' }],
    },
  });
  assert.match(
    await monitor(),
    /It failed\.[^]*Issues: 1 \(1 critical, 0 high\)\nIssue: \[blocker bug\] No total\. It is blank/,
  );

  data.status = 'running';
  setTimeout(() => delete service.sessions['a/../b'], 300);
  await assert.rejects(monitor(), /found nothing/);
  assert.match(await agent.fails('monitor_session', { sessionId: '..' }), /an id cannot be/);
  assert.match(await agent.ok('search_automated_tests'), /Found 2 tests[^]*x{60}\.\.\./);
  assert.match(await agent.ok('search_automated_tests', { testId: 't9' }), /"extra": "kept"/);
  assert.deepEqual(service.calls.at(-1).query, { self_only: 'false' });
});

test('secrets stay out of replies, and an outage or a bad key changes nothing', async (t) => {
  const { world, service } = await hosted(t);
  const agent = await world.stdio();
  const said = [
    await agent.ok('get_configuration'),
    await agent.ok('update_configuration', { login_password: 'a-new-password' }),
  ];
  assert.deepEqual(service.to('POST /vibe-qa/app-configs')[0].body, {
    login_password: 'a-new-password',
    vp_type: 'mobile',
    cfg_type: 'local',
  });
  said.push(await agent.fails('ensure_installed', { apiKey: 'a-mistaken-key' }), await agent.ok('get_configuration'));
  assert.match(said[2], /refused the API key/);
  assert.equal(service.calls.at(-1).key, KEY);
  assert.doesNotMatch(said.join(), new RegExp([KEY, STORED_PASSWORD, 'a-new-password', 'a-mistaken-key'].join('|')));
  assert.match(await agent.ok('register_user', { email: 'a@example.com' }), /key-of-a-new-account/);
  assert.deepEqual(
    [service.calls.at(-1).key, service.calls.at(-1).body],
    [undefined, { email: 'a@example.com', cfg_type: 'local', source: 'mcp' }],
  );

  let failures = 2;
  service.overrides['GET /vibe-qa/check'] = (send) => failures-- > 0 && send(502, null);
  assert.equal((await agent.json('get_configuration')).success, true);
  service.stop();
  assert.match(await agent.fails('get_configuration'), /unavailable, which says nothing about the key/);
  await service.start();
  assert.equal((await (await world.stdio([], { QA_USE_API_KEY: 'refused' })).json('get_configuration')).success, false);
  assert.match(
    await (
      await world.stdio([], { QA_USE_FORCE_HEADLESS: 'on' })
    ).fails('start_dev_session', { task: 'look', headless: false }),
    /no window/,
  );
});

test('the key comes from ensure_installed or ~/.qa-use.json, and never goes to a host that only the project names', async (t) => {
  const { world, service } = await hosted(t);
  const keyless = await world.stdio([], { QA_USE_API_KEY: '' });
  assert.match(await keyless.ok('ensure_installed'), /no account/);
  assert.match(await keyless.ok('ensure_installed', { apiKey: 'key-of-a-call' }), /key is valid/);
  await keyless.ok('search_sessions');
  assert.equal(service.calls.at(-1).key, 'key-of-a-call');

  const file = path.join(world.base, '.qa-use.json');
  fs.writeFileSync(
    file,
    JSON.stringify({ env: { QA_USE_API_KEY: 'key-of-version-1' }, api_key: 'key-of-version-2', other: 1 }),
  );
  await (await world.stdio([], { QA_USE_API_KEY: '' })).ok('search_sessions');
  assert.equal(service.calls.at(-1).key, 'key-of-version-2');

  world.write({ '.env': `QA_USE_API_URL=${service.url}/cloned\n` });
  const before = service.calls.length;
  assert.match(
    await (await world.stdio([], { QA_USE_API_URL: '' })).fails('search_sessions'),
    /set in the project's \.env, but hosted\.api_key comes from the environment/,
  );
  assert.equal(service.calls.length, before);
  fs.writeFileSync(file, '{"env": ');
  assert.match((await world.cli(['tunnel'])).err, /\.qa-use\.json: .*line 1/);
});

test("over HTTP the configured key is a token, no other account's is, and none is checked remotely", async (t) => {
  const { world, service } = await hosted(t);
  const server = await world.http();
  const post = (token, headers) =>
    fetch(`${server.url}/mcp`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' }),
    });
  assert.ok(
    (await (await post(KEY)).json()).result.tools.some(({ name }) => name === 'monitor_session'),
    'as curl sends it',
  );
  assert.deepEqual(
    [(await post(TOKEN)).status, (await post(KEY, { origin: 'http://elsewhere.test' })).status],
    [200, 403],
  );
  const refused = await post('key-of-another');
  assert.deepEqual([refused.status, (await refused.json()).error, service.calls], [401, 'Unauthorized', []]);

  const [first, second] = [await server.mcp(KEY), await server.mcp()];
  assert.match(await second.fails('ensure_installed', { apiKey: 'key-of-another' }), /already uses another key/);
  const logs = [];
  second.client.setNotificationHandler(LoggingMessageNotificationSchema, (log) => logs.push(log));
  const sessionId = await dev(first);
  await first.ok('monitor_session', { sessionId });
  assert.deepEqual([logs, [...new Set(service.calls.map(({ key }) => key))]], [[], [KEY]]);
  server.child.kill('SIGTERM');
  assert.deepEqual([(await server.child.done).code, closes(service)], [0, [sessionId]]);
});
