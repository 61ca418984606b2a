// What steps mean. The F numbers are the faults of OpenTester that docs/opentester.md lists.
import { deepEqual, equal, match, ok } from 'node:assert/strict';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { World, check, go, processes, see, sh, until } from './support/world.mjs';

const lax = (steps, more) => ({ version: '1.0', ...more, steps });
const FAIL = [sh('echo'), check('exit_code', 1)];
const ALWAYS = { type: 'var_empty', variable: 'unset' };

async function passes(t, file, options) {
  const result = await new World(t, options?.files).run(file, options);
  equal(result.code, 0, result.text);
  return result;
}

async function fails(t, file, message, code = 1, options = {}) {
  const result = await new World(t).run(file, options);
  equal(result.code, code, result.text);
  match(result.text, message);
  return result;
}

test('F1: a failure inside a block fails the test, in every version', async (t) => {
  for (const block of [
    { action: 'if', condition: ALWAYS, then: FAIL },
    { action: 'loop', condition: ALWAYS, body: FAIL },
    { action: 'for_each', items: [1], body: FAIL },
  ]) {
    const { results } = await fails(t, lax([block, sh('true')]), /step 1 failed: assert exit code is 1/);
    deepEqual([results.length, results[0].status, results[0].children.at(-1).status], [1, 'failed', 'failed']);
  }
});

test('F2: exhausted retries and failed fallbacks fail, and a misspelt policy is refused', async (t) => {
  const failing = (more) => lax([sh('true'), { ...check('exit_code', 1), ...more }]);
  equal(
    (await fails(t, failing({ on_failure: 'retry', retry: { count: 2, interval: 0 } }), /exit code/)).results[1].data
      .retry_attempts,
    2,
  );
  await fails(t, failing({ on_failure: 'fallback', fallback: FAIL }), /exit code/);
  await fails(t, failing({ on_failure: 'fallback' }), /`fallback` has no steps/, 2);
  await fails(t, failing({ on_failure: 'ignor' }), /try `ignore`/, 2);
  await passes(t, failing({ on_failure: 'fallback', fallback: [sh('true')] }));
  await passes(t, [
    sh('echo >> tries; test $(wc -l < tries) = 3', {
      on_failure: 'retry',
      retry: { interval: 0.01, backoff: 'exponential' },
    }),
  ]);
  match((await passes(t, failing({ on_failure: 'ignore' }))).text, /failure at line \d+ ignored/);
});

test('F3: no block silently does nothing', async (t) => {
  await fails(t, lax([{ action: 'for_each', in: [1], body: FAIL }]), /exit code/);
  await fails(t, lax([sh('true')], { setup: FAIL }), /exit code/);
  await fails(t, lax([sh('true')], { teardown: FAIL }), /exit code/);
  await fails(t, lax([{ action: 'loop', body: FAIL }]), /`condition` is missing/, 2);
  await fails(t, lax([{ action: 'if', condition: { type: 'sunny' }, then: FAIL }]), /no type called `sunny`/, 2);
  await fails(t, lax([{ action: 'if', condition: { ...ALWAYS, nto: true }, then: FAIL }]), /no key called `nto`/, 2);
  await fails(t, [{ action: 'for_each', items: '', body: FAIL }], /there are no items/);
});

test('F4: no assertion passes for want of something to check', async (t) => {
  await fails(t, lax([check('exit_code', 0)]), /no command has finished/);
  await fails(t, lax([go('data:,a'), check('stderr_empty', '')]), /no command has finished/);
  await fails(t, lax([sh('echo a >&2', { capture: ['stdout'] }), check('stderr_empty', '')]), /leaves this stream out/);
  await fails(
    t,
    lax([sh('echo old'), sh('sleep 9', { timeout: 0.05, on_failure: 'ignore' }), check('stdout_contains', 'old')]),
    /no command has finished/,
  );
  await fails(t, [sh('echo a'), check('stdout_contains', '${env.EMPTY}')], /always found/, 1, { env: { EMPTY: '' } });
  await fails(t, [check('status', 200)], /no `http` step/);
});

test('F5: outside values stay text and are expanded once, while own variables may hold a command', async (t) => {
  const value = `a'; touch hacked; "$(touch hacked)" \`touch hacked\` \${env.HOME} \${{file:x}} *`;
  const prints = (command) => [sh(command), check('stdout_equals', '${env.V}')];
  for (const version of [undefined, '1.0']) {
    const world = new World(t, { 'v.txt': value });
    const { code, text } = await world.run(
      {
        version,
        vars: { print: 'printf %s', wrapped: 'printf %s ${env.V}' },
        define: { show: { params: ['it'], steps: prints('printf %s ${it}') } },
        steps: [
          ...['${print} ${env.V}', "${print} '${given}'", '${print} "${{file:v.txt}}"', '${wrapped}'].flatMap(prints),
          { action: 'capture', from: 'stdout', into: 'captured' },
          ...prints('printf %s ${captured}'),
          { action: 'call', flow: 'show', args: { it: '${captured}' } },
          { action: 'for_each', items: ['${env.V}'], body: prints('printf %s ${item}') },
          { action: 'for_each', items: '${env.V}', body: prints('printf %s ${item}') },
        ],
      },
      { args: ['--var', `given=${value}`], env: { V: value } },
    );
    deepEqual([code, world.has('hacked')], [0, false], text);
  }
});

test('outside values stay text in selectors and URLs', async (t) => {
  const value = 'a"b\'c >> d&e=f #/g\\';
  const web = await site(t, {
    '/': '<button></button><script>document.querySelector("button").textContent = new URLSearchParams(location.search).get("q")</script>',
  });
  const selectors = [
    'role=button[name="${v}"]',
    "text='${v}'",
    'text=${v}',
    'button:has-text("${v}")',
    '//button[text()="${v}"]',
    "//button[text()='${v}']",
  ];
  await passes(
    t,
    [go(`${web.url}/?q=\${v}`), ...selectors.map((selector) => check('element_text_equals', '${v}', { selector }))],
    { args: ['--var', `v=${value}`] },
  );
});

test('F6: a test reads no file outside its project', async (t) => {
  await fails(t, [sh('echo ${{file:../data/history.db}}')], /outside the project/);
  await fails(t, [{ action: 'call', flow: 'a', file: '../../a.yaml' }], /outside the project/, 2);
});

test('F8: a timeout and the end of a test end whole process trees, and launched output can be waited for', async (t) => {
  const marker = `sleep 603.${process.pid}`;
  const isGone = () => until(() => !processes().some(({ command }) => command.includes(marker)), 5);
  await fails(t, [sh(`(${marker} &); ${marker}`, { timeout: 0.2 })], /did not end within 200 ms/);
  await isGone();
  await passes(t, [
    {
      action: 'launch',
      command: `yes | head -c 3000000; sleep 0.1; echo $WORD >&2; ${marker}`,
      env: { WORD: 'listening' },
    },
    { action: 'wait', condition: { type: 'output_contains', pattern: 'listening' } },
    sh(`${marker} & echo started`),
    check('stdout_equals', 'started'),
  ]);
  await isGone();
  await fails(t, [{ action: 'launch', command: 'echo port in use; exit 1' }], /ended at once[^]*port in use/);
  await fails(
    t,
    [
      { action: 'launch', command: 'exit 0' },
      { action: 'wait', condition: { type: 'output_contains', pattern: 'ready', timeout: 600 } },
    ],
    /does not hold/,
  );
  await fails(t, [sh('yes')], /more than the limit of 16 MiB/);
});

test('F9: flows run, from this file or another, with their own scope', async (t) => {
  const files = {
    'qa/lib/flows.yaml': {
      vars: { greeting: 'hello' },
      define: {
        greet: {
          params: ['who'],
          steps: [sh('echo ${greeting} ${who}'), { action: 'capture', from: 'stdout', into: 'said' }],
        },
      },
    },
  };
  await passes(
    t,
    {
      vars: { who: 'outer' },
      steps: [
        { action: 'call', file: 'lib/flows.yaml', flow: 'greet', args: { who: 'inner' } },
        check('var_equals', 'hello inner', { variable: 'said' }),
        check('var_equals', 'outer', { variable: 'who' }),
        { action: 'close' },
      ],
    },
    { files },
  );
  const again = [{ action: 'call', flow: 'again' }];
  await fails(t, { define: { again: { steps: again } }, steps: again }, /deeper than the limit of 32/);
  await fails(
    t,
    { define: { f: { params: ['a'], steps: [sh('true')] } }, steps: [{ action: 'call', flow: 'f' }] },
    /needs the argument `a`/,
    2,
  );
});

test('F10: every value is interpolated, and a list stays a list', async (t) => {
  const { results } = await passes(t, {
    vars: { code: 3, seconds: 5, list: ['a, b', 'c'], user: { tags: ['x'] }, id: '${{random}}' },
    steps: [
      sh('exit ${code}', { timeout: '${seconds}' }),
      check('exit_code', '${vars.code}'),
      { action: 'for_each', items: '${list}', body: [sh('echo "${item}"')] },
      sh('echo ${user.tags.0} ${missing:fallback} ${env.NONE:-}; x=5; echo ${x} ${y:-shell} ${#x}'),
      check('stdout_equals', 'x fallback -\n5 shell 1'),
      sh('echo ${id}'),
      check('stdout_equals', '${id}'),
      check('stdout_matches', '^[0-9a-f]{16}$'),
    ],
  });
  deepEqual(
    results[2].children.map(({ data }) => data.stdout),
    ['a, b\n', 'c\n'],
  );
  await fails(t, [sh('rm -r ${nothing}/x')], /`nothing` is not set/);
  await fails(t, { vars: { a: '${b}', b: '${a}' }, steps: [sh('echo ${a}')] }, /in a circle/);
});

test('F11: timeouts are obeyed by steps, blocks and tests, and teardown always runs', async (t) => {
  await fails(t, lax([go('data:,a'), { action: 'click', selector: 'button', timeout: 0.1 }]), /nothing matches/);
  await fails(t, [{ action: 'for_each', items: [1], timeout: 0.1, body: [sh('sleep 600')] }], /block took longer/);
  const { results, text } = await fails(
    t,
    { timeout: 0.2, steps: [sh('sleep 600'), sh('true')], teardown: [sh('false'), sh('echo cleaned')] },
    /step 1 failed[^]*limit of 200 ms/,
  );
  equal(results.at(-1).data.stdout, 'cleaned\n');
  match(text, /teardown: Step 3 failed/);
});

test('a strict file fails where an OpenTester file is let through', async (t) => {
  const web = await site(t, { '/': '<button>a</button><button>b</button>' });
  for (const [steps, message, code] of [
    [[sh('exit 3'), sh('true')], /exit code 3, and nothing checks it/],
    [
      [sh('exit 3'), { action: 'if', condition: { ...ALWAYS, not: true }, then: [check('exit_code', 3)] }],
      /nothing checks it/,
    ],
    [
      [{ action: 'loop', condition: ALWAYS, max_iterations: 2, loop_interval: 0, body: [sh('true')] }],
      /limit of 2 iterations/,
    ],
    [[go(`${web.url}/status/404`)], /answered 404/],
    [[go(web.url), { action: 'click', selector: 'button' }], /2 elements match/],
    [[sh('true', { comment: 'x' })], /no key called `comment`/, 2],
    [[sh('true', { env: { A: '${typo}' } })], /no variable called `typo`/, 2],
  ]) {
    await fails(t, steps, message, code);
    await passes(t, lax(steps));
  }
  await passes(t, [
    sh('exit 3'),
    {
      action: 'loop',
      condition: { type: 'exit_code', expected: 3 },
      loop_interval: 0,
      body: [sh('echo >> n; test $(wc -l < n) = 2 || exit 3')],
    },
  ]);
});

test('nothing excuses a failure that is not its own', async (t) => {
  const define = { lenient: { steps: [sh('true', { on_failure: 'ignore' })] } };
  await fails(
    t,
    { define, steps: [sh('exit 3'), { action: 'call', flow: 'lenient' }] },
    /step 1 failed[^]*exit code 3/,
  );
  await fails(
    t,
    [go('data:,a'), { action: 'for_each', optional: true, items: [1], body: [{ ...see('a', '#none'), timeout: 0 }] }],
    /nothing matches/,
  );
  await fails(
    t,
    { vars: { errors: 'boom' }, steps: [check('var_empty', undefined, { variable: 'erors' })] },
    /`erors` is not set/,
  );
  const ready = { action: 'wait', condition: { type: 'output_contains', pattern: 'ready' } };
  await fails(
    t,
    [{ action: 'launch', command: 'echo ready; kill -SEGV $$' }, ready, sh('sleep 0.2'), { action: 'close' }],
    /launched command ended/,
  );
  await fails(
    t,
    [
      { action: 'launch', command: 'echo ERROR; yes | head -c 2000000; echo ready; sleep 60' },
      ready,
      check('output_contains', 'ERROR', { not: true }),
    ],
    /more than is kept/,
  );
  const { results } = await fails(
    t,
    { steps: [sh('exit 3'), check('stdout_contains', 'x'), check('exit_code', 0)], teardown: [sh('echo cleaned')] },
    /step 2 failed/,
  );
  equal(results.at(-1).data.stdout, 'cleaned\n');
});

test('own variables are read when used, but their random parts are fixed', async (t) => {
  await passes(
    t,
    {
      vars: { result: '${{file:out.txt}}', email: '${user}@host' },
      data: [{ user: 'u${{random}}' }],
      steps: [
        sh('printf new > out.txt; echo ${user}@host'),
        check('var_equals', 'new', { variable: 'result' }),
        check('stdout_equals', '${email}'),
      ],
    },
    { files: { 'out.txt': 'old' } },
  );
  await fails(t, [sh('mkfifo pipe'), sh('echo ${{file:pipe}}')], /not a regular file/);
  await fails(t, [go('http://127.0.0.1:1/users/${id}')], /would lead elsewhere/, 1, { args: ['--var', 'id=../admin'] });
});

test('scalars keep their written form, except in an OpenTester file', async (t) => {
  const file = (version, expected) =>
    `${version}\nvars: {a: yes, b: 010, c: 1.10, d: true}\nsteps:\n  - &run\n    action: exec\n    command: echo \${a} \${b} \${c} \${d}\n  - {<<: *run}\n  - {action: assert, assertion: {type: stdout_matches, expected: '^${expected}$'}}`;
  await passes(t, file('', 'yes 010 1.10 true'));
  await passes(t, file('version: "1.0"', 'True 8 1.1 True'));
});

test('HTTP steps: checks, captures, redirects and the cookies of the browser', async (t) => {
  const web = await site(t, {
    '/login': (_, reply) => reply.writeHead(303, { 'set-cookie': 'sid=from-the-api; HttpOnly', location: '/me' }).end(),
    '/me': ({ headers, body, url }, reply) =>
      reply.writeHead(200, { 'x-kind': 'json here' }).end(
        JSON.stringify({
          cookie: headers.cookie,
          auth: headers['x-auth'],
          body,
          url,
          items: [{ id: 7 }, { id: 8.0 }],
        }),
      ),
    '/away': (_, reply) => reply.writeHead(302, { location: `${web.other}/me` }).end(),
  });
  const json = (path, expected, more) => check('json_path', expected, { path, ...more });
  await passes(t, {
    base_url: web.url,
    vars: { n: 5 },
    steps: [
      { action: 'http', url: '/me', query: { q: 'a&b' }, json: { n: '${n}', text: 'x"${n}' } },
      check('status', 200),
      check('header_contains', 'json', { header: 'X-Kind' }),
      json('$.body', '{"n":5,"text":"x\\"5"}'),
      json('$.url', '/me?q=a%26b'),
      json('$.items[*].id', [7, 8]),
      json('$.cookie', undefined, { not: true }),
      check('response_time_under', 20),
      { action: 'capture', from: 'body', path: '$.items[0].id', into: 'id' },
      json('$.items[0].id', '${id}'),
      { action: 'http', url: '/away', headers: { 'x-auth': 'mine' } },
      json('$.auth', undefined, { not: true }),
      { action: 'http', url: '/login', form: { a: 1 }, browser_cookies: true },
      go('/me'),
      see('sid=from-the-api'),
      { action: 'set_cookie', cookie: { name: 'page', value: 1 } },
      { action: 'http', url: '/me', browser_cookies: true },
      check('body_contains', 'page=1'),
      { action: 'http', url: '/status/404' },
      check('status', 404),
    ],
  });
  await fails(t, [{ action: 'http', url: `${web.url}/status/500` }], /answered 500, and nothing checks that/);
  await fails(t, [{ action: 'http', url: `${web.url}/me` }, json('$.items[0].id', '7')], /does not hold/);
  await fails(t, [{ action: 'http', url: `${web.url}/hang`, timeout: 0.1 }], /did not answer within/);
  await fails(t, [{ action: 'http', url: web.url, headers: { a: '${env.V}' } }], /cannot hold/, 1, {
    env: { V: 'a\r\nInjected: 1' },
  });
});

test('optional steps, page conditions and captures from the page', async (t) => {
  const { results, text } = await passes(t, [
    go('data:text/html,<p>Order 4711 placed</p><li>a<li>b'),
    { action: 'click', selector: '#banner', optional: true, timeout: 0.1 },
    { action: 'capture', from: 'text', selector: 'p', pattern: 'Order (\\d+)', into: 'order' },
    { action: 'capture', from: 'text', selector: 'li', all: true, into: 'rows' },
    {
      action: 'if',
      condition: { type: 'element_visible', selector: '#banner' },
      then: FAIL,
      else: [{ action: 'for_each', items: '${rows}', body: [sh('echo ${order}${item}')] }],
    },
    check('stdout_equals', '4711b'),
  ]);
  equal(results[1].status, 'skipped');
  ok(text.includes('optional step at line'));
});

test('input past a limit is refused', async (t) => {
  const bomb = Array.from({ length: 12 }, (_, n) => `  a${n}: &a${n} [${Array(10).fill(n ? `*a${n - 1}` : 'x')}]`).join(
    '\n',
  );
  await fails(t, `meta:\n${bomb}\nsteps: []`, /limit of 1000000 values/, 2);
  await fails(t, `steps: ${'['.repeat(100_000)}`, /limit/, 2);
  await fails(t, `steps: []\n#${'x'.repeat(9 << 20)}`, /limit of 8 MiB/, 2);
  const doubling = Object.fromEntries(
    Array.from({ length: 14 }, (_, n) => [`v${n}`, n ? `\${v${n - 1}}`.repeat(10) : 'x']),
  );
  await fails(t, { vars: doubling, steps: [sh('echo ${v13}')] }, /expands past the limit/);
  const lists = Object.fromEntries(
    Array.from({ length: 14 }, (_, n) => [`v${n}`, n ? Array(10).fill(`\${v${n - 1}}`) : ['x']]),
  );
  await fails(
    t,
    { vars: lists, steps: [{ action: 'for_each', items: '${v13}', body: [sh('true')] }] },
    /expands past the limit/,
  );
});
