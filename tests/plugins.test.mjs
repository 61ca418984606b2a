import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { TOKEN, World, go, see } from './support/world.mjs';

const PAGE = `<title>Counter</title><style>p { color: red }</style><button onclick="console.log('added'); fetch('/status/503'); this.nextSibling.textContent++">Add</button><output>0</output>
  <a href="/next">Next</a><input type="hidden" name="csrf" value="hidden-form-value"><script>localStorage.theme = 'dark'; localStorage.user = '{"name":"guest","jwt":"a.b.c"}';
  sessionStorage.opaque = 'k'.repeat(40); document.cookie = 'sid=short'</script>`;
const add = { action: 'click', selector: 'role=button[name="Add"]' };
const STEPS = [go('/'), add, add, { action: 'click', selector: 'text=Next' }, see('Second')];

async function project(t, settings = '', files = {}) {
  const web = await site(t, { '/': PAGE, '/next': '<h1>Second</h1>' });
  const lines = (steps) => `steps:\n${steps.map((step) => `- ${JSON.stringify(step)}\n`).join('')}`;
  const world = new World(t, {
    'rehearse.toml': `base_url = "${web.url}"\n[run]\nstep_timeout = 1\n${settings}`,
    'qa/green.yaml': lines(STEPS),
    'qa/red.yaml': lines([go('/'), add, see('absent')]),
    ...files,
  });
  return Object.assign(world, {
    web,
    left: (id, folder = '') =>
      fs.existsSync(path.join(world.data, 'artifacts', id, folder))
        ? fs.readdirSync(path.join(world.data, 'artifacts', id, folder)).sort()
        : [],
  });
}

test('a trace has every kind for every step, redacted, over MCP and REST', async (t) => {
  const world = await project(t);
  const server = await world.http();
  const agent = await server.mcp();
  const {
    execution_id: id,
    trace,
    aiTraceDir,
  } = await agent.json('run_test', { test: 'green', plugins: { aiTrace: true } });
  const read = async (rest) => (await agent.client.readResource({ uri: trace + rest })).contents[0];
  assert.deepEqual(JSON.parse((await read('')).text).counts, {
    aria: 5,
    html: 5,
    screenshot: 5,
    console: 5,
    requests: 5,
    storage: 5,
    summary: 1,
    picture: 0,
    video: 0,
    subtitles: 0,
  });
  for (const [index, shown] of [
    ['first', 'status: 0'],
    [1, 'status: 1'],
    [2, 'status: 2'],
    [-3, 'status: 2'],
    ['last', 'Second'],
  ])
    assert.ok((await read(`/aria/${index}`)).text.includes(shown), index);
  assert.deepEqual(JSON.parse((await read('/console/2')).text), [{ type: 'log', text: 'added' }]);
  assert.match((await read('/requests/2')).text, /status\/503/);
  assert.match((await read('/html/0')).text, /^ +<output>0<\/output>$/m);
  assert.doesNotMatch((await read('/html/0')).text, /color: red|localStorage/);
  const {
    cookies,
    origins: [origin],
  } = JSON.parse((await read('/storage/0')).text);
  assert.deepEqual([cookies[0].value, origin.sessionStorage[0].value], ['***', '***']);
  assert.deepEqual(origin.localStorage.map(({ value }) => value).sort(), ['dark', '{"name":"guest","jwt":"***"}']);
  assert.ok(!world.everythingWritten().includes('hidden-form-value'));
  assert.equal(Buffer.from((await read('/screenshot/-1')).blob, 'base64').toString('latin1', 1, 4), 'PNG');
  const summary = (await read('/summary/0')).text;
  assert.equal(summary.match(/^### Step \d/gm).length, 5);
  for (const [, link] of summary.matchAll(/\]\((.*?)\)/g)) assert.ok(fs.existsSync(path.join(aiTraceDir, link)), link);
  await assert.rejects(read('/aria/5'), /has 5 of the kind/);
  await assert.rejects(read('/area/0'), /try `aria`/);

  const html = await fetch(`${server.url}/api/traces/${id}/html/-1`, { headers: { authorization: `Bearer ${TOKEN}` } });
  assert.deepEqual(
    [html.headers.get('content-type'), (await html.text()).includes('<h1>Second</h1>')],
    ['text/plain; charset=utf-8', true],
  );
  assert.equal((await server.api(`GET /api/traces/${id}/aria`)).count, 5);
  assert.equal((await server.request('GET /api/traces/..%2F..%2Ftoken/aria/0')).status, 404);

  const red = await agent.json('run_test', { test: 'red', plugins: { aiTrace: { on: 'fail' } } });
  assert.match(
    fs.readFileSync(red.reporterJson.tests[0].traceFile, 'utf8'),
    /^file: qa\/red\.yaml\nname: red\ntime: .*\n\n---\n\n## Error[^]*expected: "absent"[^]*### Step 3/,
  );
});

test('a value that turns out to be a secret is removed from the trace so far', async (t) => {
  const world = await project(t, '', {
    'qa/key.yaml': [
      go('/key'),
      see('Your key'),
      { action: 'capture', from: 'text', selector: 'code', into: 'api_key' },
    ],
  });
  world.web.routes['/key'] = '<p>Your key</p><code>sk-shown-once</code><script>console.log(`sk-shown-once`)</script>';
  const { code, out } = await world.cli(['run', 'qa/key.yaml', '--json', '-p', 'aiTrace', '-p', 'screenshot:on=step']);
  assert.equal(code, 0);
  assert.ok(!world.everythingWritten().includes('sk-shown-once'));
  assert.equal(
    world.left(JSON.parse(out).tests[0].execution_id, 'trace').filter((name) => name.endsWith('.png')).length,
    1,
  );
  assert.deepEqual(world.left(JSON.parse(out).tests[0].execution_id), ['step-3.png', 'trace']);
});

test('a secret in a frame is blank in pictures', async (t) => {
  const world = await project(t, '', { '.env': 'API_TOKEN=shown-in-a-frame\n' });
  const framed = (text) => {
    world.web.routes['/inner'] = `<p>${text}</p>`;
    return [go('/outer'), { action: 'assert', assertion: { type: 'screenshot_matches', name: 'frame' } }];
  };
  world.web.routes['/outer'] = `<iframe src="${world.web.other}/inner"></iframe>`;
  assert.equal((await world.run(framed(''), { args: ['--update-screenshots'] })).code, 0);
  assert.equal((await world.run(framed('shown-in-a-frame'))).code, 0);
  assert.equal((await world.run(framed('other text'))).code, 1);
});

test("triggers and options merge over the project's, and last for one call", async (t) => {
  const world = await project(t, '[plugins]\naiTrace = { on = "test", captureHTML = false }\n');
  const agent = await world.stdio();
  const left = async (name, plugins) => {
    const { execution_id: id } = await agent.json('run_test', { test: name, plugins });
    assert.ok(!world.left(id, 'trace').some((file) => file.endsWith('.html')));
    return [
      world.left(id, 'trace').filter((file) => file.endsWith('_aria.txt')).length,
      ...world.left(id).filter((file) => file !== 'trace'),
    ];
  };
  assert.deepEqual(
    await left('green', {
      aiTrace: { on: 'step', ignoreSteps: ['^click'] },
      screenshot: { on: 'url', pattern: '/next' },
    }),
    [2, 'url-1.png', 'url-2.png'],
  );
  assert.deepEqual(await left('green'), [1]);
  assert.deepEqual(await left('green', { aiTrace: { enabled: false }, screenshot: { on: 'test' } }), [0, 'test.png']);
  assert.deepEqual(
    await left('green', { aiTrace: { deleteSuccessful: true }, screenshot: { on: 'file', path: 'green', line: 3 } }),
    [0, 'step-1.png'],
  );
  assert.deepEqual(await left('red', { aiTrace: false, screenshot: { slides: true } }), [0, 'failure.png', 'slides']);
  assert.deepEqual(await left('red', { aiTrace: { output: 'out' }, screenshot: false }), [1]);
  assert.match(fs.readdirSync(world.path('out'))[0], /^trace_red_\w{8}$/);

  for (const [plugins, problem] of [
    [{ aitrace: true }, /try `aiTrace`/],
    [{ screenshot: { on: 'url' } }, /needs `pattern`/],
    [{ screencast: { on: 'step' } }, /use one of: fail, test/],
    [{ aiTrace: { captureHtml: true } }, /unknown field `captureHtml`/],
    [{ browser: { windowSize: 'big' } }, /WIDTHxHEIGHT/],
  ])
    assert.match(await agent.fails('run_test', { test: 'green', plugins }), problem);
});

test("a session's plugins reach no other session, and the browser is shared", async (t) => {
  const world = await project(t);
  const agent = await world.stdio();
  const id = (
    await agent.ok('start_browser', { url: '/', plugins: { aiTrace: true, browser: { windowSize: '500x400' } } })
  ).slice(0, 36);
  const other = await agent.open('/');
  assert.equal(await other.value('I.executeScript("innerWidth")'), 1280);
  assert.match(await agent.ok('run_code', { session: id, code: 'I.executeScript("innerWidth")' }), /Returned: 500/);
  assert.equal(new Set(world.browsers().map(({ group }) => group)).size, 1);
  assert.deepEqual([world.left(id, 'trace').length, world.left(other.id)], [14, []]);
  assert.ok((await agent.ok('stop_browser', { session: id })).includes(`rehearse://traces/${id}`));
});

test('a screencast is WebM with subtitles, and is kept only for a failure by default', async (t) => {
  const world = await project(t);
  const { out, err } = await world.cli([
    'run',
    '--json',
    '--html',
    'report.html',
    '-p',
    'screencast:subtitles:saveScreenshots=true:size=640x360',
  ]);
  const [green, red] = JSON.parse(out).tests;
  assert.deepEqual(world.left(green.execution_id), []);
  assert.deepEqual(
    world.left(red.execution_id),
    ['failure.png', 'screencast-1.png', 'screencast-2.png', 'screencast-3.png', 'screencast.srt', 'screencast.webm'],
    err,
  );
  const file = (kind) => red.artifacts.find((artifact) => artifact.kind === kind).path;
  const {
    streams: [video],
    format,
  } = JSON.parse(
    execFileSync('ffprobe', ['-v', 'error', '-show_streams', '-show_format', '-of', 'json', file('video')]),
  );
  assert.deepEqual([video.codec_name, video.width, video.height, format.duration > 1.5], ['vp8', 640, 360, true]);
  assert.match(
    fs.readFileSync(file('subtitles'), 'utf8'),
    /^1\n00:00:00,000 --> .*\n1\. navigate \/\n\n2\n.*\n2\. click[^]*\n3\. assert/,
  );
  assert.match(world.read('report.html'), /"video":"data:video\/webm/);
});

test('without ffmpeg the report plays timed frames, which show what moved during a step', async (t) => {
  const world = await project(t, '', {
    'qa/moving.yaml': [go('/moving'), { action: 'wait', duration: 1.5 }],
    'bin/ffmpeg': '#!/bin/sh\nexit 1\n',
  });
  fs.chmodSync(world.path('bin/ffmpeg'), 0o755);
  world.web.routes['/moving'] =
    '<h1>0</h1><script>setInterval(() => document.querySelector("h1").textContent++, 50)</script>';
  const { code } = await world.cli(['run', 'qa/moving.yaml', '--html', 'report.html', '-p', 'screencast:on=test'], {
    PATH: `${world.path('bin')}:${process.env.PATH}`,
  });
  assert.equal(code, 0);
  assert.ok(world.read('report.html').match(/"caption":/g).length > 4);
  world.web.routes['/report'] = (_, reply) => reply.end(world.read('report.html'));
  const page = await (await world.stdio()).open('/report');
  await page.ok(
    "I.see('1. navigate', 'figcaption'); I.click('Play'); I.waitForText('2. wait', 5, 'figcaption'); I.dontSeeConsoleErrors()",
  );
});
