// From a session to a file that replays, with no secret in it or anywhere else.
import { deepEqual, doesNotMatch, equal, match, notEqual, ok } from 'node:assert/strict';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { World, check, go, refOf, see, sh } from './support/world.mjs';

const PASSWORD = 'p@ss "wörd" ${x}';
const SHOP = {
  '/': `<form action=/home method=post><label>Email <input id=e name=email></label><label>Password <input id=p name=pw type=password></label><button>Sign in</button></form>`,
  '/home': (request, reply) =>
    reply.writeHead(200, { 'content-type': 'text/html' }).end(
      new URLSearchParams(request.body).get('pw') !== PASSWORD
        ? 'Wrong password'
        : `
    <h1>Welcome</h1><ul><li>Oak <button onclick="out.textContent = 'Oak added'">Add</button><li>Elm <button onclick="out.textContent = 'Elm added'">Add</button></ul>
    <div data-testid=star onclick="this.remove()" style="width:9px;height:9px"></div><p id=out>`,
    ),
};

test('a saved session holds only what worked, readably, and replays', async (t) => {
  const [world, web] = [new World(t), await site(t, SHOP)];
  const agent = await world.stdio();
  const page = await agent.open(web.url);
  await page.fails("I.click('No such thing', step.timeout(0))");
  const home = await page.ok(
    `I.fillField('#e', 'a@example.test'); I.fillField('${refOf(page.first, '"Password"')}', ${JSON.stringify(PASSWORD)}); I.click('Sign')`,
  );
  const star = refOf(home, 'clickable');
  await page.ok(
    `I.click('${refOf(home, 'Elm')}'); I.grabTitle(); I.click('${star}'); I.see('Elm added'); I.seeCurrentUrlEquals('${web.url}/home')`,
  );

  const saved = await page.save({ name: 'Buy: an elm' });
  equal(
    world.read(saved.path),
    `meta:
  name: "Buy: an elm"
base_url: ${web.url}
steps:
  - action: navigate
    url: /
  - action: type
    selector: "#e"
    text: a@example.test
  - action: type
    selector: role=textbox[name="Password"]
    text: \${env.APP_PASSWORD}
  - action: click
    selector: role=button[name="Sign in"]
  - action: click
    selector: li:text-is("Elm") >> role=button[name="Add"]
  - action: click
    selector: data-testid="star"
  - action: assert
    assertion:
      type: element_contains_text
      selector: "#out"
      expected: Elm added
  - action: assert
    assertion:
      type: url_equals
      expected: /home
`,
  );
  deepEqual(
    [saved.path, saved.variables, saved.replay.status],
    [world.path('qa/buy-an-elm.yaml'), ['APP_PASSWORD'], 'completed'],
  );
  deepEqual(
    (await agent.json('list_tests')).tests.map((it) => [it.relativePath, it.case_id]),
    [['qa/buy-an-elm.yaml', saved.case_id]],
  );

  match((await world.cli(['run'])).out, /APP_PASSWORD is not set/);
  const elsewhere = await site(t, SHOP);
  equal((await world.cli(['run', '--base-url', elsewhere.url], { APP_PASSWORD: PASSWORD })).code, 0);
  ok(elsewhere.requests.length);
  world.write({ '.env': `APP_PASSWORD='${PASSWORD}'\n` });
  equal((await agent.json('run_test', { test: 'elm' })).status, 'completed');
  doesNotMatch(world.everythingWritten(), /p(@|%40)ss/);
});

test('a file is replaced only by its case_id, and a test without checks or repeatability is pointed out', async (t) => {
  let visits = 0;
  const [world, web] = [new World(t), await site(t, { '/': (_, reply) => reply.end(`Visit ${++visits}`) })];
  const agent = await world.stdio([], { REHEARSE_BASE_URL: web.url });
  const page = await agent.open();
  match(await agent.fails('save_case', { name: 'x' }), /nothing to save/);
  await page.ok("I.amOnPage('/')");
  const first = await page.save({ replay: false });
  match(first.notes[0], /asserts nothing/);
  deepEqual([visits, first.replay, first.yaml.includes('base_url')], [1, undefined, false]);

  await page.ok("I.see('Visit 1', step.timeout(0.2))");
  const second = await page.save();
  notEqual(second.path, first.path);
  deepEqual([second.replay.status, world.read(first.path)], ['failed', first.yaml]);
  match(second.replay.error, /seen: +"Visit 2"/);
  equal((await page.save({ case_id: first.case_id, replay: false })).path, first.path);
  match(world.read(first.path), /Visit 1/);

  match(
    await agent.fails('save_case', { name: 'x', case_id: first.case_id, dsl_yaml: 'steps: [{action: clik}]' }),
    /try `click`/,
  );
  match(world.read(first.path), /Visit 1/);
  equal(
    (await agent.json('save_case', { name: '../../up', dsl_yaml: 'steps: [{action: close}]' })).path,
    world.path('qa/up.yaml'),
  );
  await agent.fails('run_test', { test: '../' });
});

test("secrets reach none of a session's replies, events or files", async (t) => {
  const web = await site(t, {
    '/': `<input id=p type=password value=prefilled-secret><input id=k><p id=out></p>
      <button onclick="out.textContent = [p.value, k.value, btoa('u:' + k.value)]; console.error(k.value); fetch('/status/500?v=' + encodeURIComponent(k.value)); p.type = 'text'">Leak</button>`,
  });
  const world = new World(t);
  const agent = await world.stdio([], { SERVICE_TOKEN: 'from-the/environment' });
  const page = await agent.open(web.url);
  const heard = [page.first];
  for (const code of [
    "I.fillField('#k', secret('marked as secret')); I.click('Leak'); return I.grabSource()",
    "I.fillField('#k', env('SERVICE_TOKEN')); I.click('Leak'); console.log([...await I.grabValueFrom('#k')].join('')); return I.grabBrowserLogs()",
    "I.seeInField('#k', 'something else', step.timeout(0))",
  ])
    heard.push((await agent.call('run_code', { code }, { onprogress: ({ message }) => heard.push(message) })).text);
  const saved = await page.save();
  deepEqual([saved.variables, saved.replay.status], [['APP_SECRET', 'SERVICE_TOKEN'], 'completed']);
  const everything = [...heard, await page.snapshot(), JSON.stringify(saved), world.everythingWritten()].join('\n');
  doesNotMatch(everything, /prefilled-secret|marked.{1,3}as|from-the|bWFya2Vk|Om1hcmtl/);
  match(everything, /text: \*\*\*,\*\*\*/);
});

test("secrets reach none of a run's reports or history", async (t) => {
  const web = await site(t, {
    '/': '<input type=password oninput="out.textContent = `You typed ${this.value}`"><p id=out>',
  });
  const world = new World(t, { 'rehearse.toml': 'secrets = ["PIN"]\n', '.env': 'PIN=4711\n' });
  const { code, text } = await world.run(
    {
      secrets: ['answer'],
      vars: { answer: '${env.A}' },
      steps: [
        sh('echo ${answer} ${api_key} $PIN $GITHUB_TOKEN'),
        check('stdout_contains', '${answer}'),
        sh('printf captured-; echo later'),
        { action: 'capture', from: 'stdout', into: 'api_token' },
        sh('echo "$DEPLOY_KEY"; exit 1', { on_failure: 'ignore' }),
        go(web.url),
        { action: 'type', selector: 'input', text: '${env.B}' },
        { ...see('Welcome'), timeout: 0 },
      ],
    },
    {
      args: ['--var', 'api_key=named-like-a-key', '--junit', 'r.xml', '--html', 'r.html'],
      env: {
        A: 'declared-value',
        B: 'typed-password',
        GITHUB_TOKEN: 'inherited-value',
        DEPLOY_KEY: 'one line of a key\n'.repeat(8),
        REHEARSE_LOG: 'trace',
      },
    },
  );
  equal(code, 1);
  match(text, /seen: +"You typed \*\*\*"/);
  doesNotMatch(
    text + world.everythingWritten(),
    /captured-later|line of a key|declared-value|named-like|typed-password|inherited-value| 4711 /,
  );
});
