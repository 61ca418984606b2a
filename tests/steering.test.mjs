// The routes and topics that the dashboard is built on.
import { deepEqual, doesNotMatch, equal, match, notDeepEqual, ok } from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { hosted } from './support/hosted.mjs';
import { JUDGE, suite } from './support/projects.mjs';
import { site } from './support/site.mjs';
import { TOKEN, World, go, see, sh, until } from './support/world.mjs';

async function socket(t, { url }, path) {
  const opened = new WebSocket(`${url.replace('http', 'ws')}${path}${path.includes('?') ? '&' : '?'}token=${TOKEN}`);
  opened.events = [];
  opened.on('message', (data) => opened.events.push(JSON.parse(data)));
  t.after(() => opened.terminate());
  await once(opened, 'message');
  return opened;
}

const bytes = async ({ url }, path) =>
  Buffer.from(await (await fetch(url + path, { headers: { authorization: `Bearer ${TOKEN}` } })).arrayBuffer());

test('only the page and its files need no token, and they load nothing from elsewhere', async (t) => {
  const server = await new World(t).http();
  const page = await fetch(server.url);
  match(page.headers.get('content-security-policy'), /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  doesNotMatch(await page.text(), /https?:/);
  for (const path of ['/api/runs', '/api/config', '/api/logs', '/assets/other.js', '/console'])
    equal((await fetch(server.url + path)).status, 401, path);
  match((await once(new WebSocket(server.url.replace('http', 'ws')), 'error'))[0].message, /401/);

  const id = await server.start([sh('true')]);
  await server.ended(id);
  equal((await server.request(`GET /api/runs/${id}/file?name=../../token`)).status, 404);
  match((await fetch(`${server.url}/health`)).headers.get('content-security-policy'), /sandbox/);
});

test('another process is found, heard without a gap and steered, even from a data folder with a long path', async (t) => {
  const world = new World(t, { 'qa/quick.yaml': [sh('true')], 'qa/slow.yaml': [sh('sleep 60')] });
  world.env.REHEARSE_DATA_DIR = `${world.data}/${'long'.repeat(40)}`;
  const [agent, server] = [await world.stdio(), await world.http()];
  const { id } = (await server.api('GET /api/processes')).processes.find(({ pid }) => pid === agent.pid);
  equal(fs.statSync(`${world.env.REHEARSE_DATA_DIR}/processes/${id}.sock`).mode & 0o777, 0o600);

  const first = await socket(t, server, '/ws?topics=processes');
  await until(() => first.events.some((event) => event.process === id));
  first.terminate();
  await agent.ok('run_test', { test: 'quick' });
  const again = await socket(t, server, `/ws?topics=processes&since=${first.events.at(-1).seq}`);
  await until(() => again.events.some(({ status }) => status === 'completed'));
  deepEqual(
    again.events.filter((event) => event.execution_id).map(({ type, process }) => [type, process]),
    ['status_update', 'step_start', 'step_update', 'status_update'].map((type) => [type, id]),
  );

  const running = agent.json('run_test', { test: 'slow' });
  const { execution_id: slow } = await until(async () => (await server.api('GET /api/runs?status=running')).runs[0]);
  equal((await server.api(`POST /api/execution/stop/${slow}?process=${id}`)).status, 'stopped');
  equal((await running).status, 'stopped');

  process.kill(agent.pid, 'SIGKILL');
  await until(async () => (await server.api('GET /api/processes')).processes.length === 1);
  equal((await server.request(`GET /api/status?process=${id}`)).status, 404);
  equal(fs.readdirSync(`${world.env.REHEARSE_DATA_DIR}/processes`).length, 2);
});

test('a picture hides secrets; a running test takes no input, and a paused one that is touched is assisted', async (t) => {
  const web = await site(t, {
    '/': (_, reply, url) => reply.end(`<!doctype html><div>${url.searchParams.get('text')}</div>`),
    '/form': '<select style="width:200px;height:100px"><option>A<option>B</select>',
  });
  const world = new World(t, {
    '.env': 'ONE_KEY=first-secret\nTWO_KEY=other-secret',
    'qa/a.yaml': [go(`${web.url}/form`), { action: 'wait', duration: 1 }, { action: 'pause' }, see('B')],
  });
  const server = await world.http();
  const [agent, pictures] = [await server.mcp(), []];
  for (const text of ['first-secret', 'other-secret', 'plain']) {
    const page = await agent.open(`${web.url}/?text=${text}`);
    pictures.push(await bytes(server, `/api/sessions/${page.id}/picture`));
  }
  deepEqual(pictures[0], pictures[1]);
  notDeepEqual(pictures[0], pictures[2]);

  const {
    runs: [{ execution_id: id }],
  } = await server.api('POST /api/runs');
  await until(async () => (await server.api('GET /api/sessions')).tests.length);
  equal((await server.request(`POST /api/sessions/${id}/hold`, { held: true })).status, 404);
  await until(async () => (await server.api(`GET /api/runs/${id}`)).outcome === 'paused');
  const give = (input) =>
    server.request(`POST /api/sessions/${id}/input`, { input: { at: { x: 50, y: 50 }, ...input } });
  match((await give({ action: 'click' })).body.detail, /take the page over first/);
  await server.api(`POST /api/sessions/${id}/hold`, { held: true });
  deepEqual((await give({ action: 'click' })).body.options, ['A', 'B']);
  equal((await give({ action: 'navigate', url: 'file:///etc/hostname' })).status, 400);
  equal((await give({ action: 'select', option: 'B' })).status, 200);
  await server.api(`POST /api/execution/${id}/continue`);
  deepEqual(await server.ended(id).then(({ status, assisted }) => [status, assisted]), ['completed', true]);
  deepEqual(
    [
      (await server.api('GET /api/runs')).runs[0].assisted,
      (await server.api('GET /api/metrics')).testExecution.totalTests,
    ],
    [true, 0],
  );
});

test("an agent's call waits until the page is handed back", async (t) => {
  const [web, server] = [
    await site(t, { '/': '<iframe srcdoc="<button onclick=this.textContent++>1</button>"></iframe>' }),
    await new World(t).http(),
  ];
  const page = await (await server.mcp()).open(web.url);
  await server.api(`POST /api/sessions/${page.id}/hold`, { held: true });
  const seen = page.ok("I.seeElement('iframe >> text=2')");
  equal(await Promise.race([seen, sleep(400)]), undefined);
  await server.api(`POST /api/sessions/${page.id}/input`, { input: { action: 'click', at: { x: 28, y: 28 } } });
  await server.api(`POST /api/sessions/${page.id}/hold`, { held: false });
  match(await seen, /A person took 1 step/);
  equal((await page.save()).replay.status, 'completed');
});

test('settings are checked as a whole, and a secret is written but never read', async (t) => {
  const world = new World(t, {
    'rehearse.toml': '\uFEFF# Mine\r\n[run]\r\nworkers = 1\r\n',
    'qa/a.yaml': [sh('echo jira-secret-1')],
  });
  const server = await world.http([], { REHEARSE_TOKEN: TOKEN, REHEARSE_MAX_SESSIONS: '4' });
  const [all, events] = [await server.api('GET /api/config'), await socket(t, server, '/ws?topics=system')];
  deepEqual([all.server.token, all.sessions.max, all.jira.pattern], ['***', 4, '[A-Z][A-Z0-9]+-\\d+']);
  deepEqual(await server.api('PUT /api/config', all), all);
  for (const [change, expected] of [
    [{ run: { workers: 2, step_timeout: -1 } }, /not a number of seconds/],
    [{ run: { worker: 2 } }, /try `run\.workers`/],
    [{ sessions: { max: 5 } }, /would still win/],
    [{ data_dir: '/tmp' }, /cannot be set here/],
  ])
    match((await server.request('PUT /api/config', change)).body.detail, expected);
  equal(world.read('rehearse.toml'), '\uFEFF# Mine\r\n[run]\r\nworkers = 1\r\n');

  const changed = await server.api('PUT /api/config', { run: { workers: 2 }, jira: { token: 'jira-secret-1' } });
  deepEqual([changed.jira.token, world.read('rehearse.toml')], ['***', '\uFEFF# Mine\r\n[run]\r\nworkers = 2\r\n']);
  await until(() => events.events.some(({ keys }) => keys?.join() === 'run.workers,jira.token'));
  const {
    runs: [{ execution_id: id }],
  } = await server.api('POST /api/runs');
  doesNotMatch(
    JSON.stringify([
      await server.ended(id),
      await server.api('GET /api/config/fields'),
      await server.api('GET /api/logs'),
    ]),
    /jira-secret/,
  );
  const [file] = fs.readdirSync(`${world.data}/settings`);
  equal(fs.statSync(`${world.data}/settings/${file}`).mode & 0o777, 0o600);
});

test('suites run by name, and their results, output and totals are kept', async (t) => {
  const world = new World(t, { ...suite(`echo hello; ${JUDGE}`), 'hard.js': 'function hard(a) { return a && a; }' });
  const server = await world.http();
  const lines = await socket(t, server, '/console');
  equal((await server.request('POST /api/run-tests', { suites: [{ command: 'true' }] })).status, 422);
  deepEqual(
    (await server.api('POST /api/run-tests', { suites: ['unit'] })).map(({ suite: name, success }) => [name, success]),
    [['unit', true]],
  );
  await until(() => lines.events.some(({ type, message }) => type === 'log' && message === 'unit: hello'));
  world.write({ 'sum.js': 'bad' });
  await world.cli(['run', '--all']);
  await world.cli(['complexity', '.']);

  deepEqual(
    (await server.api('GET /api/test-results')).map(({ success }) => success),
    [false, true],
  );
  const {
    runs: [failed, ...rest],
  } = await server.api('GET /api/runs?status=failed&suite=unit');
  deepEqual([rest, (await server.api(`GET /api/runs/${failed.execution_id}`)).steps[0].message], [[], '1 is not 2']);
  const { testExecution, errors, complexity, coverage } = await server.api('GET /api/metrics');
  deepEqual(
    [testExecution.successRate, errors.topErrors[0].message, complexity.avgComplexity, coverage.overall],
    [50, '1 test failed: sums', 2, null],
  );
  equal((await server.api('GET /api/logs?component=runner&search=HELLO')).length, 2);
  await server.api('DELETE /api/logs');
  deepEqual(await server.api('GET /api/logs'), []);
  equal((await server.request('POST /api/agent/pause')).status, 400);
  lines.send('{"type":"request-status"}');
  ok((await until(() => lines.events.find(({ type }) => type === 'agent-status'))).systemInfo.memoryBytes[0] > 0);
});

test('a model chooses among the same actions, only for what the rules do not cover', async (t) => {
  const replies = ['Sure: {"intent": "run", "test": "qa/b.yaml"}', '{"intent": "exec", "command": "true"}'];
  const model = await site(t, {
    '/chat/completions': (_, reply) =>
      reply.end(JSON.stringify({ choices: [{ message: { content: replies.shift() } }] })),
  });
  const world = new World(t, { 'qa/a.yaml': [sh('false')], 'qa/b.yaml': [sh('true')] });
  await world.cli(['run']);
  const server = await world.http([], {
    REHEARSE_TOKEN: TOKEN,
    REHEARSE_MODEL: 'scripted',
    REHEARSE_MODEL_URL: model.url,
  });
  const ask = (prompt) =>
    server
      .api('POST /api/prompt', { prompt })
      .then(({ metadata }) => [metadata.by, metadata.understood, metadata.runs.map(({ file }) => file)]);
  deepEqual(await ask('Run the failed tests'), ['rule', true, ['qa/a.yaml']]);
  deepEqual(await ask(`give the second one a go with ${TOKEN}`), ['model', true, ['qa/b.yaml']]);
  deepEqual(await ask('do something else'), ['model', false, []]);
  doesNotMatch(model.requests[0].body, new RegExp(TOKEN));
});

test('the tunnel and its heartbeat start and stop', async (t) => {
  const { world, service, servers } = await hosted(t);
  const server = await world.http();
  equal((await server.request('POST /api/heartbeat/start')).status, 400);
  await server.api('POST /api/tunnel/start');
  const state = () =>
    server
      .api('GET /api/status')
      .then(({ tunnel, heartbeat }) => `${tunnel.state} ${heartbeat.running} ${heartbeat.beats}`);
  await until(async () => (await state()) === 'up true 1');
  await server.api('POST /api/heartbeat/stop');
  equal(await state(), 'up false 1');
  await server.api('POST /api/heartbeat/start');
  await until(() => service.to('POST /vibe-qa/ws-url').length === 2);
  await server.api('POST /api/tunnel/stop');
  await until(() => servers().length === 0);
  match(await state(), /^off false/);
});

test('what a person types in secret is saved as variables, whether it is shown, split over boxes or typed in two goes', async (t) => {
  const field = (top, attributes) => `<input style="position:absolute;left:0;top:${top}px;height:30px" ${attributes}>`;
  const web = await site(t, {
    '/': `<!doctype html>${field(0, 'id=a type=password aria-label=Word oninput=console.error(value)')}${field(50, 'type=button value=Show onclick="a.type=`text`"')}${field(100, 'name=apiKey')}
      ${field(150, 'type=password aria-label="Digit 4"')}${field(200, 'type=range aria-label=Size')}${field(250, 'type=button value=test onclick="title=event.shiftKey"')}`,
  });
  const [world, typed] = [new World(t), []];
  const server = await world.http();
  const page = await (await server.mcp()).open(web.url);
  await server.api(`POST /api/sessions/${page.id}/hold`, { held: true });
  const give = (input) => server.api(`POST /api/sessions/${page.id}/input`, { input });
  for (const [y, text = '', more] of [
    [65],
    [15, 'test'],
    [265, '', { modifiers: ['Shift'] }],
    [15, 'Pass9z'],
    [115, 'k-12345'],
    [165, '4'],
    [215],
  ]) {
    await give({ action: 'click', at: { x: y === 15 || y === 215 ? 125 : 10, y }, ...more });
    for (const key of text) typed.push(await give({ action: 'type', text: key }));
  }
  await server.api(`POST /api/sessions/${page.id}/hold`, { held: false });
  const told = await page.ok('I.wait(0)');
  const { path, replay } = await page.save();
  const saved = world.read(path);
  equal(replay.status, 'completed');
  doesNotMatch(told + saved + JSON.stringify(typed), /testPas|k-123/);
  deepEqual(
    saved.match(/text: .*/g).map((text) => text.replace(/\d\d+/, 'N')),
    ['text: ${env.APP_PASSWORD}', 'text: ${env.APP_PASSWORD_2}', 'text: ${env.APP_PASSWORD_3}', 'text: "N"'],
  );
  match(saved, /name="test".*\s+modifiers:\s+- Shift[^]*Digit 4/);
});

test('Ask counts and stops the work of other processes', async (t) => {
  const world = new World(t, { 'qa/slow.yaml': [sh('sleep 60')] });
  const [server, ended] = [await world.http(), world.cli(['run'])];
  const ask = async (prompt) => (await server.api('POST /api/prompt', { prompt })).response;
  await (await world.stdio()).open();
  await until(async () => (await ask('what is running')) === '1 run in progress, and 1 session open.');
  equal(await ask('stop'), 'Stopped 1 run.');
  ok((await ended).code > 0);
});

test('a password in an address is kept out of the project, and its mask is never saved', async (t) => {
  const world = new World(t, { 'rehearse.toml': '' });
  const server = await world.http();
  equal(
    (await server.api('PUT /api/config', { base_url: 'http://bob:hunter22@localhost/', app: { command: 'echo ***' } }))
      .app.command,
    'echo ***',
  );
  doesNotMatch(world.read('rehearse.toml'), /hunter/);
  match(
    (await server.request('PUT /api/config', { base_url: 'http://bob:***@localhost:81/' })).body.detail,
    /give the whole value/,
  );
  equal((await server.api('PUT /api/config', { base_url: 'http://localhost:82' })).base_url, 'http://localhost:82');
});

test('a test that a person has edited outlasts its project', async (t) => {
  const world = new World(t);
  const server = await world.http();
  const project = await server.api('POST /api/projects', { name: 'shop', target_type: 'cli' });
  const { id } = await server.api(`POST /api/cases/project/${project.id}`, {
    name: 'a',
    dsl_content: JSON.stringify({ steps: [sh('true')] }),
  });
  const { version, dsl_content: text } = await server.api(`GET /api/cases/${id}`);
  await server.api(`PUT /api/cases/${id}`, { version, dsl_content: `# mine\n${text}` });
  await server.api(`DELETE /api/projects/${project.id}`);
  match(world.read('qa/shop/a.yaml'), /^# mine/);
});
