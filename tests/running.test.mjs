// `rehearse run` and `rehearse validate`.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import { parse } from 'yaml';
import { site } from './support/site.mjs';
import { World, check, go, processes, root, see, sh, until } from './support/world.mjs';

const outcomes = async (world, ...args) => {
  const { code, out, err } = await world.cli(['run', ...args, '--json']);
  return out
    ? { code, ...Object.fromEntries(JSON.parse(out).tests.map(({ name, outcome }) => [name, outcome])) }
    : { code, err };
};

test('the example project starts its app, passes, and stops it', async (t) => {
  const world = new World(t);
  fs.cpSync(`${root}/docs/example`, world.dir, { recursive: true });
  const { code, text } = await world.cli(['run']);
  equal(code, 0, text);
  await until(
    () =>
      fetch(/base_url = "(.*)"/.exec(world.read('rehearse.toml'))[1]).then(
        () => false,
        () => true,
      ),
    5,
  );
});

test('a failure says where, what was expected, what was seen, and has a picture', async (t) => {
  const web = await site(t, { '/': '<p>Total: 5</p><script>fetch("/hang"); null.x</script>' });
  const world = new World(t, {
    'qa/a.yaml': `meta: {name: "<total> & \\e[31m"}\nsteps:\n  - {action: navigate, url: /}\n  - action: assert\n    timeout: 0.3\n    assertion: {type: element_contains_text, selector: p, expected: "Total: 6"}\n`,
    'qa/b.yaml': [go('/'), see('Total')],
  });
  const { code, out } = await world.cli([
    'run',
    '--base-url',
    web.url,
    '--junit',
    'out/junit.xml',
    '--html',
    'out/report.html',
  ]);
  equal(code, 1);
  for (const line of [
    /qa\/a.yaml:4: step 2 failed/,
    /expected: "Total: 6"/,
    /seen: +"Total: 5"/,
    /still loading: GET \S+\/hang/,
    /page error: "TypeError/,
    /1 passed, 1 failed/,
  ])
    match(out, line);
  ok(!out.includes('\x1b'));
  equal(fs.readFileSync(/screenshot: (.*)/.exec(out)[1]).toString('latin1', 1, 4), 'PNG');
  match(
    world.read('out/junit.xml'),
    /tests="2".*failures="1"[^]*name="&lt;total&gt; &amp;[^]*<failure message="Step 2 failed/,
  );
  match(world.read('out/report.html'), /&lt;total&gt;[^]*data:image\/png;base64,iVBOR/);
});

test('tests run in parallel, each in a fresh context', async (t) => {
  const web = await site(t, {
    '/': '<script>document.write(`seen: [${document.cookie}${localStorage.length}]`); document.cookie = "a=1"; localStorage.a = 1</script>',
  });
  const meet = (own, other) => [
    go(web.url),
    see('seen: [0]'),
    sh(`touch ${own}; until [ -e ${other} ]; do sleep 0.01; done`),
  ];
  const world = new World(t, { 'qa/a.yaml': meet('a', 'b'), 'qa/b.yaml': meet('b', 'a'), 'qa/c.yaml': meet('c', 'a') });
  deepEqual(await outcomes(world, '--workers', '2'), { code: 0, a: 'passed', b: 'passed', c: 'passed' });
});

test("the last step's request is not cut off, and a blank page passes no check", async (t) => {
  const web = await site(t, {
    '/': '<button onclick="fetch(`/slow?ms=300`, {method: `POST`}).then(() => fetch(`/status/200`, {method: `POST`}))">Go</button>',
  });
  const world = new World(t);
  equal((await world.run([go(web.url), { action: 'click', selector: 'button' }])).code, 0);
  ok(web.requests.some(({ url }) => url === '/status/200'));
  match((await world.run([check('element_hidden', undefined, { selector: 'p' })])).text, /no page has been opened/);
});

test('bad usage, bad files and nothing to run exit with 2, and leave no stale report', async (t) => {
  const world = new World(t, {
    'good/a.yaml': [sh('touch ran')],
    'bad/a.yaml': 'steps: []',
    'empty/notes.txt': '',
    'old.xml': 'passed',
  });
  for (const args of [
    [],
    ['missing.yaml'],
    ['empty'],
    ['good', 'bad', '--junit', 'old.xml'],
    ['good', '--grep', 'none'],
    ['good', '--workers', '0'],
    ['good', '--shard', '3/2'],
    ['good', '--base-url', 'x'],
  ]) {
    equal((await world.cli(['run', ...args])).code, 2, args.join(' '));
  }
  deepEqual([world.has('ran'), world.has('old.xml')], [false, false]);
  const app = await world.cli([
    'run',
    'good',
    '--start',
    'echo no database; exit 3',
    '--wait-for',
    'http://127.0.0.1:1',
  ]);
  match(app.err, /exit code 3.*\nno database/);
});

test('validate reports every mistake with its place and fix', async (t) => {
  const world = new World(t, {
    'qa/a.yaml': `varz: {}
steps:
  - action: clik
  - {action: click, selecter: a, timeout: soon}
  - action: click
    selector: #save
  - {action: click, selector: 'role=buton'}
  - {action: navigate, url: '\${bsae}'}
  - {action: assert, assertion: {type: url_contain, expected: a}}
  - {action: type, selector: '#password', text: hunter2, clera: true}
  - {action: call, flow: login}
`,
  });
  const { code, out } = await world.cli(['validate']);
  equal(code, 2);
  deepEqual(
    [...out.matchAll(/^qa\/a.yaml:(\d+:\d+): /gm)].map((found) => found[1]),
    ['1:1', '3:13', '4:21', '4:43', '6:13', '7:31', '8:29', '9:40', '10:58', '11:5'],
  );
  for (const fix of ['`vars`', '`click`', '`selector`', '`button`', '`url_contains`', '`clear`'])
    ok(out.includes(`try ${fix}`), fix);
  match(out, /unquoted # starts a comment/);
  doesNotMatch(out, /hunter2/);
});

test('files read the same as people really save them', async (t) => {
  const files = {
    'rehearse.toml': 'tests = "tésts"  \n',
    '.env': '# a comment\n\nexport GREETING = "héllo wörld"  \n',
    'tésts/a.YML':
      'steps:  \n  - action: exec  \n    command: |\n      printf %s ${env.GREETING}\n\n  - {action: assert, assertion: {type: stdout_equals, expected: héllo wörld}}\n',
  };
  const ways = [
    (text) => text,
    (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
    (text) => Buffer.from(`\ufeff${text}`, 'utf16le'),
    (text) => text.trimEnd(),
  ];
  for (const saved of ways) {
    const { code, text } = await new World(
      t,
      Object.fromEntries(Object.entries(files).map(([name, content]) => [name, saved(content)])),
    ).cli(['run']);
    equal(code, 0, text);
  }
});

test('settings are layered, and a mistake is blamed on its layer', async (t) => {
  const web = await site(t);
  const world = new World(t, {
    'qa/sub/a.yaml': { base_url: `${web.url}/status/200/file`, steps: [{ action: 'http', url: '/' }] },
  });
  const asked = async (args = [], env = {}) =>
    (await world.cli(['run', ...args], env)).code || web.requests.at(-1).url.split('/')[3];
  const base = (layer) => `${web.url}/status/200/${layer}`;
  equal(await asked(), 'file');
  world.write({ '../.config/rehearse/config.toml': `base_url = "${base('user')}"` });
  equal(await asked(), 'user');
  world.write({ 'rehearse.toml': `base_url = "${base('project')}"` });
  equal(await asked(), 'project');
  world.write({ '.env': `REHEARSE_BASE_URL=${base('dotenv')}` });
  equal(await asked(), 'dotenv');
  equal(await asked([], { REHEARSE_BASE_URL: base('env') }), 'env');
  equal(await asked(['--base-url', base('flag')], { REHEARSE_BASE_URL: base('env') }), 'flag');
  match(
    (await world.cli(['run'], { REHEARSE_MAX_SESSIONS: 'many' })).err,
    /REHEARSE_MAX_SESSIONS in the environment: /,
  );
  world.write({ '.env': 'A=1\nPASS=pa$word' });
  match((await world.cli(['run'])).err, /\.env:2: .*single quotes/);
  world.write({ '.env': '', 'rehearse.toml': '[run]\nwokers = 2' });
  match((await world.cli(['run'])).err, /rehearse.toml: unknown field `wokers`/);
});

test('a pass on retry is flaky and keeps its first failure', async (t) => {
  const world = new World(t, {
    'qa/a.yaml': [sh('if [ -e once ]; then rm once; else touch once; echo cold start >&2; exit 1; fi')],
  });
  const lenient = await world.cli(['run', '--retries', '2', '--junit', 'r.xml']);
  equal(lenient.code, 0);
  match(lenient.out, /FLAKY a[^]*cold start[^]*0 passed, 1 flaky/);
  match(world.read('r.xml'), /<flakyFailure/);
  deepEqual(await outcomes(world, '--retries', '1', '--fail-on-flaky'), { code: 1, a: 'flaky' });
});

test('filters, last-failed and fail-fast', async (t) => {
  const world = new World(t, {
    'qa/a.yaml': { tags: 'smoke', steps: [sh('true')] },
    'qa/b.yaml': [sh('test -e fixed')],
    'qa/c.yaml': { tags: ['smoke', 'slow'], steps: [sh('true')] },
  });
  deepEqual(await outcomes(world, '--workers', '1', '--fail-fast'), {
    code: 1,
    a: 'passed',
    b: 'failed',
    c: 'skipped',
  });
  deepEqual(await outcomes(world, '--tag', 'smoke', '--skip-tag', 'slow'), { code: 0, a: 'passed' });
  deepEqual(await outcomes(world, '--grep', 'C.YAML'), { code: 0, c: 'passed' });
  world.write({ fixed: '' });
  deepEqual(await outcomes(world, '--last-failed'), { code: 0, b: 'passed' });
  equal((await outcomes(world, '--last-failed')).code, 2);
});

test('dependencies run first, a dependant of a failure is skipped, and a cycle is an error', async (t) => {
  const world = new World(t, {
    'qa/a.yaml': { depends_on: 'z', steps: [sh('test -e made')] },
    'qa/z.yaml': [sh('sleep 0.2; touch made')],
    'qa/b.yaml': { depends_on: ['rows.yaml'], steps: [sh('true')] },
    'qa/c.yaml': { depends_on: 'b', steps: [sh('true')] },
    'qa/rows.yaml': { data: [{ n: 0 }, { n: 1 }], steps: [sh('exit ${n}')] },
  });
  deepEqual(await outcomes(world, 'qa/a.yaml'), { code: 0, z: 'passed', a: 'passed' });
  deepEqual(await outcomes(world, 'qa/c.yaml'), {
    code: 1,
    'rows [1]': 'passed',
    'rows [2]': 'failed',
    b: 'skipped',
    c: 'skipped',
  });
  world.write({ 'qa/z.yaml': { depends_on: 'a', steps: [sh('true')] } });
  match((await world.cli(['validate'])).out, /makes a cycle: qa\/a.yaml -> qa\/z.yaml -> qa\/a.yaml/);
});

test('shards run each test once, balanced by the durations file', async (t) => {
  const world = new World(
    t,
    Object.fromEntries(
      [...'abcdef'].map((name) => [`qa/${name}.yaml`, { depends_on: name === 'f' ? 'e' : [], steps: [sh('true')] }]),
    ),
  );
  await world.cli(['run', '--update-durations']);
  const durations = JSON.parse(world.read('qa/durations.json'));
  world.write({
    'qa/durations.json': Object.fromEntries(Object.keys(durations).map((key) => [key, key === 'qa/c.yaml' ? 60 : 1])),
  });
  const shard = async (which) =>
    Object.keys(await outcomes(world, '--shard', which))
      .filter((key) => key !== 'code')
      .sort()
      .join('');
  deepEqual([await shard('1/2'), await shard('2/2')], ['c', 'abdef']);
  deepEqual(await Promise.all([1, 2, 3, 4, 5, 6].map((index) => shard(`${index}/6`))), ['c', 'ef', 'a', 'b', 'd', '']);
});

test('an interrupted run is no pass, and still tears down', async (t) => {
  const marker = `sleep 602.${process.pid}`;
  const world = new World(t, {
    'qa/a.yaml': { steps: [sh(`touch begun; ${marker}`)], teardown: [sh('touch cleaned')] },
    'qa/b.yaml': [sh('true')],
  });
  const child = world.spawn(['run', '--workers', '1', '--junit', 'r.xml']);
  await until(() => world.has('begun'));
  child.kill('SIGINT');
  const { code, out } = await child.done;
  deepEqual(
    [code, world.has('cleaned'), processes().some(({ command }) => command.includes(marker))],
    [1, true, false],
  );
  match(out, /0 passed, 2 stopped/);
  match(world.read('r.xml'), /errors="2"/);
});

test('the schema in the manual is current, accepts the examples and refuses a misspelling', async (t) => {
  const { out } = await new World(t).cli(['schema']);
  equal(out, fs.readFileSync(`${root}/docs/schema.json`, 'utf8'));
  const accepts = new Ajv({ strict: false, validateFormats: false }).compile(JSON.parse(out));
  for (const name of fs.readdirSync(`${root}/docs/example/qa`))
    ok(
      accepts(parse(fs.readFileSync(`${root}/docs/example/qa/${name}`, 'utf8'))),
      JSON.stringify(accepts.errors?.slice(-2)),
    );
  ok(accepts({ steps: [{ action: 'for_each', in: [1], steps: [{ action: 'close' }] }] }));
  for (const step of [{ action: 'clik' }, { action: 'click', selecter: 'a' }, check('exit_code', 0, { extra: 1 })])
    ok(!accepts({ steps: [step] }), JSON.stringify(step));
});
