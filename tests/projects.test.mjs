// OpenTester's tools and routes: projects, cases, templates, ai_locator, history, settings and the importer.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { World, check, go, processes, see, sh, until } from './support/world.mjs';

const yaml = (...steps) => JSON.stringify({ steps });

test('all 23 tools exist, and a project goes from creation to deletion through them', async (t) => {
  const world = new World(t);
  const agent = await world.stdio(['--tools', 'all']);
  const names = (await agent.client.listTools()).tools.map(({ name }) => name);
  const original =
    `list_projects get_project create_project delete_project validate_dsl save_case delete_case run_case run_project stop_execution get_execution_status
    get_execution_log get_execution_diagnostics list_templates get_template create_template update_template delete_template instantiate_template
    create_template_from_case request_dom_analysis submit_ai_selector list_paused_executions`.split(/\s+/);
  deepEqual([original.length, original.filter((name) => !names.includes(name))], [23, []]);

  const { id: project_id } = await agent.json('create_project', { name: 'My tools', target_type: 'cli' });
  const text = `# kept as written\n${yaml({ name: 'greet', ...sh('echo hi') }, go('data:text/html,<script>console.error("oops"); console.log(1)</script>'))}`;
  const { case_id } = await agent.json('save_case', { project_id, name: 'Greets', dsl_yaml: text, case_id: '' });
  await agent.ok('save_case', { project_id, name: 'Fails', dsl_yaml: yaml(sh('false')), case_id: 'chosen-id' });
  deepEqual(
    (await agent.json('list_projects')).map((it) => [it.name, it.case_count]),
    [['My tools', 2]],
  );
  deepEqual(
    (await agent.json('get_project', { project_id })).cases.map(({ id }) => id),
    ['chosen-id', case_id],
  );

  // F12: replies are whole, errors are errors, and a call can wait.
  equal((await agent.json('get_case', { case_id })).dsl_content, text);
  const { execution_id } = await agent.json('run_case', { project_id, case_id });
  equal((await agent.json('get_execution_status', { execution_id, wait: true })).status, 'completed');
  const {
    results: [step],
    diagnostic_summary: summary,
  } = await agent.json('get_execution_log', { execution_id });
  deepEqual([step.name, step.data.stdout, summary.top_errors[0].message], ['greet', 'hi\n', 'oops']);
  deepEqual(
    (await agent.json('get_execution_diagnostics', { execution_id, step_index: '1' })).events.map(
      ({ severity }) => severity,
    ),
    ['error', 'log'],
  );
  match(await agent.fails('stop_execution', { execution_id }), /already ended/);
  match(await agent.fails('run_project', { project_id, case_ids: ['unknown'] }), /no case with the id `unknown`/);
  const all = await agent.json('run_project', { project_id });
  equal((await agent.json('get_execution_status', { execution_id: all.execution_id, wait: true })).status, 'failed');
  equal((await agent.json('get_execution_diagnostics', { execution_id: all.execution_id })).executions.length, 2);

  // F7: an id is never a path, and only what Rehearse created is deleted.
  for (const id of ['', '..', '.', 'my-tools', 'default']) await agent.fails('delete_project', { project_id: id });
  await agent.fails('save_case', { project_id, name: 'x', dsl_yaml: text, case_id: '../x' });
  world.write({ 'qa/my-tools/mine.yaml': [sh('true')], 'qa/my-tools/notes.txt': 'keep' });
  await agent.ok('save_case', { project_id, name: 'mine', dsl_yaml: text });
  world.write({ 'qa/my-tools/mine-2.yaml': [sh('echo edited by hand')] });
  await agent.ok('delete_case', { project_id, case_id: 'chosen-id' });
  await agent.ok('delete_project', { project_id });
  deepEqual(fs.readdirSync(world.path('qa/my-tools')), ['mine-2.yaml', 'mine.yaml', 'notes.txt']);
  equal((await agent.json('get_execution_status', { execution_id })).status, 'completed');
});

test('the REST routes, with their statuses and their OpenAPI document', async (t) => {
  const { api, request, ended } = await new World(t).http();
  const created = await request('POST /api/projects', { name: 'One', target_type: 'web' });
  const [one, two] = [created.body.id, (await api('POST /api/projects', { name: 'One', target_type: 'cli' })).id];
  equal(created.status, 201);
  equal((await api(`PUT /api/projects/${one}`, { name: 'Renamed' })).name, 'Renamed');
  const { id } = await api(`POST /api/cases/project/${one}`, { name: 'Draft' });
  match((await request('POST /api/execution/run', { project_id: one, case_id: id })).body.detail, /no tests to run/);
  equal(
    (await api(`PUT /api/cases/${id}`, { dsl_content: yaml(sh('echo 1 >> order; sleep 0.1; echo 2 >> order; false')) }))
      .name,
    'Draft',
  );
  const second = await api(`POST /api/cases/project/${one}`, {
    name: 'Second',
    dsl_content: yaml(sh('cat order'), check('stdout_equals', '1\n2')),
  });

  // F15: a case runs only in its own project. F14: a batch with a failure is not completed.
  equal((await request('POST /api/execution/run', { project_id: two, case_id: id })).status, 404);
  const { batch_id: batch } = await api('POST /api/execution/batch/run', {
    project_id: one,
    case_ids: [id, second.id],
  });
  const done = await until(
    async () => (await api(`GET /api/execution/batch/${batch}`)).end_time && api(`GET /api/execution/batch/${batch}`),
  );
  deepEqual([done.status, done.executions.map(({ status }) => status)], ['failed', ['failed', 'completed']]);
  match((await ended(done.executions[0].execution_id)).error_message, /^Step 1 failed: /);
  const page = await api(`GET /api/execution/project/${one}/history?limit=1`);
  const older = await api(`GET /api/execution/project/${one}/history?before=${page.next}`);
  deepEqual(
    [...page.executions, ...older.executions].map((it) => it.case_id),
    [second.id, id],
  );

  // F9: every validator gives the runner's verdict.
  for (const [text, valid] of [
    [yaml(go('/'), see('a')), true],
    [yaml({ action: 'focus' }), false],
    ['steps: [', false],
  ]) {
    equal((await api('POST /api/cases/validate-dsl', { dsl_content: text })).valid, valid);
    equal((await api('POST /api/parser/validate', { dsl_yaml: text })).valid, valid);
    equal((await request(`PUT /api/cases/${id}`, { dsl_content: text })).status, valid ? 200 : 400);
  }
  equal((await request('POST /api/projects', { name: 5 })).body.detail[0].loc[1], 'name');
  for (const [line, status] of [
    ['GET /api/projects/none', 404],
    ['GET /api/execution/status/none', 404],
    ['POST /api/execution/stop/none', 400],
    [`GET /api/execution/${done.executions[0].execution_id}/diagnostics?limit=0`, 400],
  ]) {
    equal((await request(line)).status, status, line);
  }
  deepEqual((await api('POST /api/cases/batch-delete', { case_ids: [id, 'none'] })).not_found, ['none']);
  equal((await request(`DELETE /api/projects/${one}`)).status, 204);

  const { paths } = await api('GET /openapi.json');
  deepEqual(paths['/api/execution/run'].post.requestBody.content['application/json'].schema.required, [
    'project_id',
    'case_id',
  ]);
  for (const route of Object.keys(paths).filter((it) => paths[it].get))
    doesNotMatch(JSON.stringify(await request(`GET ${route.replace(/[{}]/g, '')}`)), /no such route/);
});

test('F8: stopping a run ends its command', async (t) => {
  const marker = `sleep 604.${process.pid}`;
  const { api, start, ended } = await new World(t).http();
  const isRunning = () => processes().some(({ command }) => command.startsWith(marker));
  const id = await start([sh(`${marker} & wait`)]);
  await until(isRunning);
  await api(`POST /api/execution/stop/${id}`);
  equal((await ended(id)).status, 'stopped');
  await until(() => !isRunning(), 5);
});

test('F14: history survives SIGKILL, a run that was cut off reads as failed, and processes share it', async (t) => {
  const world = new World(t);
  const first = await world.http();
  const finished = await first.start([sh('true')]);
  await first.ended(finished);
  const open = await first.start([sh('touch begun; sleep 600')]);
  await until(() => world.has('begun'));
  const second = await world.http();
  const status = (id) => second.api(`GET /api/execution/status/${id}`);
  await until(async () => (await status(open)).status === 'running');
  first.child.kill('SIGKILL');
  await first.child.done;
  deepEqual([(await status(finished)).status, (await status(open)).status], ['completed', 'failed']);
  match((await status(open)).message, /cut off/);
  const together = new World(t, { 'qa/a.yaml': [sh('true')] });
  deepEqual(
    (await Promise.all(Array.from({ length: 8 }, () => together.cli(['run'])))).map(({ code }) => code),
    Array(8).fill(0),
  );
});

test('artifacts past their age are removed, and nothing else is', async (t) => {
  const world = new World(t, { 'qa/a.yaml': [sh('true')] });
  const [old, fresh] = [crypto.randomUUID(), crypto.randomUUID()];
  for (const name of [old, fresh, 'mine']) world.write({ [`../data/artifacts/${name}/a.png`]: '' });
  for (const name of [old, 'mine']) fs.utimesSync(`${world.data}/artifacts/${name}`, 1, 1);
  await world.cli(['run']);
  deepEqual(fs.readdirSync(`${world.data}/artifacts`).sort(), [fresh, 'mine']);
});

test('F11, F5: templates use their defaults, and their values stay text', async (t) => {
  const world = new World(t);
  const { api, request, ended } = await world.http();
  const text =
    'steps:\n  - action: for_each\n    items: [1]\n    body:\n      - action: exec\n        command: printf "%s|" ${word} ${other} ${item}\n';
  deepEqual(
    (await api('POST /api/templates', { name: 'derived', dsl_template: text })).variables.map(({ name }) => name),
    ['word', 'other'],
  );
  const { id } = await api('POST /api/templates', {
    name: 'echo',
    dsl_template: text,
    variables: [{ name: 'word' }, { name: 'other', default_value: 'usual' }],
  });
  const make = (variables) =>
    request(`POST /api/templates/${id}/instantiate`, { project_id: 'default', case_name: 'made', variables });
  deepEqual([(await make({})).status, (await make({ word: 'a', wrod: 'b' })).status], [400, 400]);
  for (const word of ['plain', 'a; touch hacked\n  - action: close #"\' ${env.HOME}']) {
    const { case_id } = (await make({ word })).body;
    const { results } = await ended(
      (await api('POST /api/execution/run', { project_id: 'default', case_id })).execution_id,
    );
    deepEqual([results.length, results[0].children[0].data.stdout], [1, `${word}|usual|1|`]);
    if (word === 'plain')
      match(
        (
          await api(`POST /api/templates/from-case/default/${case_id}`, {
            template_name: 'again',
            variable_mappings: { plain: 'first' },
          })
        ).dsl_template,
        /\$\{first\} usual/,
      );
  }
  const json = await api('POST /api/templates', {
    name: 'json',
    dsl_template: JSON.stringify({ inputs: { kept: 'k' }, steps: [sh('echo ${kept} ${word}')] }),
  });
  match(
    (
      await api(`POST /api/templates/${json.id}/instantiate`, {
        project_id: 'default',
        case_name: 'json',
        variables: { word: 'a b' },
      })
    ).dsl_content,
    /inputs: \{kept: k, word: a b\}/,
  );
  deepEqual((await api('GET /api/templates'))[0].usage_count, 2);
  equal((await api(`PUT /api/templates/${id}`, { description: 'new' })).name, 'echo');
  deepEqual(
    [(await request(`DELETE /api/templates/${id}`)).status, (await request('DELETE /api/templates/login')).status],
    [204, 400],
  );
});

test('each built-in template makes a test that passes', async (t) => {
  const web = await site(t, {
    '/health': '',
    '/': '<a href=/cart>Checkout</a><button>Add to cart</button>',
    '/login': '<form action=/cart><label>Email <input></label><input type=password><button>Sign in</button></form>',
    '/cart': '<p>Oak chair</p><button onclick="this.textContent = `Thank you`">Place order</button>',
  });
  const world = new World(t);
  const agent = await world.stdio(['--tools', 'all']);
  const values = {
    login: { user: 'a@example.test', expected_text: 'Oak chair' },
    form: { url: '/login', field: 'Email', value: 'a b', button: 'Sign in', expected_text: 'Oak' },
    navigation: { link: 'Checkout', expected_path: '/cart', expected_text: 'Oak' },
    checkout: { url: '/', product: 'Oak chair', expected_text: 'Thank you' },
    'api-health': {},
  };
  for (const { id } of await agent.json('list_templates', { tag: 'built-in', category: '' })) {
    await agent.ok('instantiate_template', {
      template_id: id,
      project_id: 'default',
      case_name: id,
      variables: values[id],
    });
  }
  match((await world.cli(['run', '--base-url', web.url], { APP_PASSWORD: 'a password' })).text, /\n5 passed in/);
});

test('F13: ai_locator pauses, takes another try, remembers, and falls back', async (t) => {
  const web = await site(t, {
    '/': '<input type=password value=typed-secret><button id=go onclick="this.textContent = `Sent`">Send</button>',
  });
  const steps = (more) => [
    go(web.url),
    { action: 'click', ai_locator: { description: 'the send button', ...more } },
    see('Sent'),
  ];
  const world = new World(t, { 'qa/a.yaml': steps(), 'qa/b.yaml': steps({ timeout: 0.2, fallback_selector: '#go' }) });
  match((await world.cli(['run', 'qa/a.yaml'])).out, /no agent is attached/);
  equal((await world.cli(['run', 'qa/b.yaml'])).code, 0);

  const server = await world.http(['--tools', 'all']);
  const agent = await server.mcp();
  const { execution_id, status } = await agent.json('run_test', { test: 'a' });
  deepEqual([status, (await agent.json('list_paused_executions')).count], ['paused_waiting_for_ai', 1]);
  equal((await agent.json('request_dom_analysis', { execution_id })).elements[0].selector, 'role=button[name="Send"]');
  doesNotMatch(JSON.stringify(await server.api(`GET /api/execution/${execution_id}/ai-pending-state`)), /typed-secret/);
  await agent.ok('submit_ai_selector', { execution_id, selector: '#wrong' });
  equal((await agent.json('get_execution_status', { execution_id, wait: true })).status, 'paused_waiting_for_ai');
  match((await agent.json('request_dom_analysis', { execution_id })).rejected, /#wrong: nothing matches/);
  await server.api(`POST /api/execution/${execution_id}/submit-selector`, {
    selector: '/html/body/button',
    selector_type: 'xpath',
  });
  equal((await server.ended(execution_id)).status, 'completed');
  deepEqual(JSON.parse(world.read('qa/a.locators.json')), { 'the send button': 'xpath=/html/body/button' });
  equal((await world.cli(['run', 'qa/a.yaml'])).code, 0);

  const timedOut = await server.ended((await agent.json('run_test', { test: 'b' })).execution_id);
  deepEqual([timedOut.status, timedOut.results[1].data.selector_source], ['completed', 'fallback']);
});

test('F11: the settings that a client changes are obeyed and kept', async (t) => {
  const world = new World(t);
  const { api, request, start, ended } = await world.http();
  equal((await api('GET /api/settings')).web.ignore_https_errors, false);
  equal((await request('POST /api/settings', { web: { viewport_width: 'wide' } })).status, 400);
  await api('POST /api/settings', {
    web: { viewport_width: 640, diagnostics: { max_message_length: 3 } },
    ui: { theme: 'dark' },
  });
  const id = await start([
    go('data:text/html,<script>document.write(innerWidth); console.log("abcdef")</script>'),
    see('640'),
  ]);
  equal((await ended(id)).status, 'completed');
  equal((await api(`GET /api/execution/${id}/diagnostics`)).events[0].message, 'abc…');
  const { settings } = await (await world.http()).api('POST /api/settings/reset?section=web');
  deepEqual([settings.web.viewport_width, settings.ui.theme], [1280, 'dark']);
});

test('the importer brings everything over, once, without changing its source', async (t) => {
  const [project, execution, time] = [crypto.randomUUID(), crypto.randomUUID(), '2026-05-04T09:30:00.123456'];
  const dsl =
    'vars: {flag: yes}\nsteps:\n  - action: exec\n    command: echo ${flag}; exit 4\n    note: ignored\n  - {action: assert, assertion: {type: stdout_contains, expected: "True"}}\n';
  const source = {
    [`old/projects/${project}.json`]: {
      id: project,
      name: '命令行',
      target: { type: 'cli', connect: null },
      groups: [],
      prd_content: null,
      created_at: time,
      cases: { c1: { id: 'c1', name: 'Flag', description: null, dsl_content: dsl, steps: [] } },
    },
    'old/templates/t1.json': {
      id: 't1',
      name: 'Old',
      target_type: 'cli',
      dsl_template: dsl,
      variables: [],
      metadata: { category: 'cli' },
      created_at: time,
      updated_at: time,
      usage_count: 3,
    },
    [`old/executions/${execution}.json`]: {
      execution_id: execution,
      project_id: project,
      case_id: 'c1',
      status: 'running',
      start_time: time,
      end_time: null,
      results: [
        { step_index: 0, action: 'exec', status: 'passed', duration_ms: 3, timestamp: time, data: { stdout: 'a' } },
      ],
    },
  };
  const world = new World(t, source);
  const before = Object.keys(source).map((name) => world.read(name));
  match(
    (await world.cli(['import', 'opentester', 'old'], { TZ: 'Asia/Shanghai' })).out,
    /1 project, 1 case, 1 template, 1 execution/,
  );
  match((await world.cli(['import', 'opentester', 'old'])).out, /0 projects, 0 cases, 0 templates, 0 executions/);
  deepEqual(
    Object.keys(source).map((name) => world.read(name)),
    before,
  );
  equal(world.read('qa/命令行/flag.yaml'), `version: "1.0"\n${dsl}`);

  const { api, ended } = await world.http();
  const [old] = (await api(`GET /api/execution/project/${project}/history`)).executions;
  deepEqual([old.status, old.start_time], ['failed', '2026-05-04T01:30:00.123456Z']);
  equal(
    (await ended((await api('POST /api/execution/run', { project_id: project, case_id: 'c1' })).execution_id)).status,
    'completed',
  );
  ok((await api('GET /api/templates/t1')).dsl_template.startsWith('version'));
  world.write({ 'old/projects/broken.json': '{' });
  match((await world.cli(['import', 'opentester', 'old'])).out, /Not imported: .*broken.json/);
});
