// The dashboard in a real browser, driven by Rehearse's own tests in the folder of that name.
import { deepEqual, doesNotMatch, equal, match } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { TOKEN, World, go, see, sh, until } from './support/world.mjs';

const FILLING = '<style>body { margin: 0 } button, input, p { width: 100%; height: 95vh; margin: 0 }</style>';
const form = (label) =>
  `${FILLING}<button onclick="fetch('/status/200'); console.log('<script>alert(2)'); this.outerHTML = '<p>&amp;lt;b>Sent&amp;lt;/b>'">${label}</button>`;

/** `rehearse ui` on a project, and a way to run one of the YAML tests against it from elsewhere. */
async function dashboard(t, files = {}) {
  const web = await site(t, {
    '/': form('Send'),
    '/rename': (_, reply) => {
      web.routes['/'] = form('Send it');
      reply.end();
    },
    '/code': `${FILLING}<form onsubmit="document.body.textContent = code.value === 'code-123' ? 'Welcome' : 'No'; return false"><input id=code type=password aria-label=Code></form>`,
  });
  const world = new World(t, {
    'rehearse.toml': `# Mine\nbase_url = '${web.url}'\n[run]\nstep_timeout = 1 # short\n`,
    ...files,
  });
  const child = world.spawn(['ui']);
  const link = new URL(await until(() => /http:\/\/\S+(?=\n)/.exec(child.out)?.[0]));
  const tester = new World(t, { 'rehearse.toml': '[run]\nstep_timeout = 20' });
  fs.cpSync(`${import.meta.dirname}/dashboard`, tester.path('qa'), { recursive: true });
  const passes = async (name) => {
    const { code, text } = await tester.cli(['run', `qa/${name}.yaml`, '--base-url', link.origin], {
      DASHBOARD_TOKEN: link.searchParams.get('token'),
      APP_URL: web.url,
      PROJECT: world.dir,
    });
    equal(code, 0, text);
  };
  return { world, web, passes };
}

test('empty views', async (t) => {
  await (await dashboard(t)).passes('empty');
});

test('runs, trends and questions about them', async (t) => {
  const steps = [go('/'), { action: 'click', selector: 'role=button[name="Send"]' }, see('Sent')];
  const { world, passes } = await dashboard(t, {
    'qa/send.yaml': { meta: { name: '<img src=x onerror=alert(1)>' }, steps },
  });
  await passes('runs');
  match(world.read('qa/send.yaml'), /Send it/);
});

test('the editor and templates', async (t) => {
  await (await dashboard(t)).passes('editor');
});

test('the system, with settings that keep their comments', async (t) => {
  const { world, web, passes } = await dashboard(t, { 'qa/a.yaml': [sh('true')] });
  await passes('system');
  equal(
    world.read('rehearse.toml'),
    `# Mine\nbase_url = '${web.url}'\n[run]\nstep_timeout = 7 # short\n\n[sessions]\nmax = 3\n`,
  );
});

test('a person takes over the session of an agent that is waiting on stdio', async (t) => {
  const { world, passes } = await dashboard(t);
  const page = await (await world.stdio()).open('/code');
  const [waited] = await Promise.all([page.ok("I.waitForText('Welcome', 22)"), passes('take-over')]);
  match(waited, /A person took 2 steps/);
  const { yaml, replay } = await page.save();
  equal(replay.status, 'completed');
  match(yaml, /navigate[^]*action: type\n.*\n.*\$\{env\.APP_PASSWORD\}[^]*key: Enter[^]*Welcome/);
  doesNotMatch(world.everythingWritten(), /code-12/);
});

test('what a person does becomes a test', async (t) => {
  const { world, passes } = await dashboard(t);
  await passes('record');
  equal((await world.cli(['run', 'qa/by-hand.yaml'])).code, 0);
});

test("a person answers the questions of an agent's test and task", async (t) => {
  const { world, passes } = await dashboard(t, {
    'qa/ask.yaml': [go('/'), { action: 'click', ai_locator: { description: 'the big button' } }, see('Sent')],
  });
  const agent = await world.stdio();
  const task = await agent.task('Do the usual');
  equal((await agent.json('run_test', { test: 'ask' })).status, 'paused_waiting_for_ai');
  await passes('questions');
  deepEqual(JSON.parse(world.read('qa/ask.locators.json')), { 'the big button': 'role=button[name="Send"]' });
  match(await task.monitor(), /success/i);
});

test('a lost connection is shown, and what happened meanwhile appears; so do the live steps of `rehearse run`', async (t) => {
  const world = new World(t, {
    'qa/missed.yaml': [sh('true')],
    'qa/slow.yaml': [sh('echo first'), sh('while [ ! -f go ]; do sleep 0.05; done')],
  });
  const { url, child } = await world.http();
  const page = await (await new World(t).stdio()).open(`${url}/?token=${TOKEN}`);
  await page.ok("I.see('No runs yet'); I.dontSeeInCurrentUrl('token')");
  child.kill('SIGKILL');
  await page.ok("I.see('The connection is lost')");
  await world.cli(['run', 'qa/missed.yaml']);
  world.spawn(['--http', '--port', new URL(url).port], { REHEARSE_TOKEN: TOKEN });
  await page.ok("I.waitForText('qa/missed.yaml', 10, '.list'); I.dontSee('The connection is lost')");

  const run = world.spawn(['run', 'qa/slow.yaml']);
  await page.ok("I.waitForText('echo first', 10, '.steps'); I.seeElement('.run .heading .running')");
  run.kill('SIGKILL');
  await page.ok("I.waitForText('cut off', 10, '.failure')");
});

test('the HTML report shows the same timeline, with a comparison side by side', async (t) => {
  const web = await site(t, { '/': '<h1>One</h1>' });
  const steps = [
    go(web.url),
    { action: 'assert', timeout: 0.2, assertion: { type: 'screenshot_matches', name: 'home' } },
  ];
  const world = new World(t, { 'qa/look.yaml': { meta: { name: '</script><script>alert(1)</script>' }, steps } });
  await world.cli(['run', '--update-screenshots']);
  web.routes['/'] = '<h1>Another</h1>';
  equal((await world.cli(['run', '-p', 'aiTrace', '--html', 'report.html'])).code, 1);
  web.routes['/report'] = (_, reply) => reply.end(world.read('report.html'));
  const page = await (await world.stdio()).open(`${web.url}/report`);
  await page.ok(
    "I.see('</script><script>', 'h2'); I.seeNumberOfElements('.comparison img', 3); I.click('.steps button:first-child'); I.see('Another', '.stage'); I.dontSeeConsoleErrors()",
  );
});
