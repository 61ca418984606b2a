// Saved logins, the list of allowed origins, and attaching to a running Chrome.
import { deepEqual, doesNotMatch, equal, match } from 'node:assert/strict';
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { World, go, see, until } from './support/world.mjs';

const BROWSER = ['--browser', process.env.TEST_BROWSER ?? 'chromium'];

/** An app whose login is spread over a cookie and all three kinds of storage, and is read before anything else runs. */
async function app(t) {
  const state = { logins: 0, valid: null };
  const database =
    'Object.assign(indexedDB.open("auth", 2), { onupgradeneeded() { this.result.createObjectStore("keys", { keyPath: "id" }) }, onsuccess() { const db = this.result; WORK } })';
  const web = await site(t, {
    '/': `<input type=password><button onclick='fetch("/session", { method: "POST" }).then(() => { localStorage.a = "local"; sessionStorage.b = "session";
      ${database.replace('WORK', 'db.transaction("keys", "readwrite").objectStore("keys").put({ id: 1, at: new Date(5) }).transaction.oncomplete = () => location = "/home"')} })'>Sign in</button>`,
    '/session': (_, reply) =>
      reply.writeHead(200, { 'set-cookie': `sid=${(state.valid = `session-${++state.logins}`)}; HttpOnly` }).end(),
    '/home': ({ headers }, reply) =>
      reply.writeHead(200, { 'content-type': 'text/html' }).end(
        headers.cookie !== `sid=${state.valid}`
          ? 'Signed out'
          : `<body><script>const early = [localStorage.a, sessionStorage.b];
      ${database.replace('WORK', 'db.transaction("keys").objectStore("keys").get(1).onsuccess = ({ target }) => document.body.append([...early, target.result.at.getTime()].join(" "))')}</script>`,
      ),
  });
  return { state, web };
}

test('workers share one login, and renew it once when it expires', async (t) => {
  const { state, web } = await app(t);
  const login = {
    action: 'login',
    account: 'admin',
    timeout: 2,
    steps: [go('/'), { action: 'click', selector: 'button' }],
    check: see('local session 5').assertion,
  };
  const world = new World(
    t,
    Object.fromEntries([1, 2, 3].map((n) => [`qa/${n}.yaml`, [login, go('/home'), see('local session 5')]])),
  );
  const run = async () =>
    match((await world.cli(['run', '--workers', '3', '--base-url', web.url, ...BROWSER])).text, /\n3 passed in/);
  await run();
  await run();
  equal(state.logins, 1);
  state.valid = null;
  await run();
  equal(state.logins, 2);
  const saved = fs.readdirSync(`${world.data}/logins`).find((name) => name.endsWith('.json'));
  equal(fs.statSync(`${world.data}/logins/${saved}`).mode & 0o77, 0);
});

test('a login from run_code is saved in the test, without its password', async (t) => {
  const { state, web } = await app(t);
  const page = await (await new World(t).stdio(BROWSER, { REHEARSE_BASE_URL: web.url })).open();
  await page.ok(
    "I.login('admin', () => { I.amOnPage('/'); I.fillField('input[type=password]', 'open sesame'); I.click('Sign in'); I.see('local session') })",
  );
  const { yaml, replay } = await page.save();
  doesNotMatch(yaml, /sesame/);
  deepEqual([replay.status, state.logins], ['completed', 1]);
});

if (BROWSER[1] === 'chromium') {
  test('allowed origins apply to navigations, redirects, frames and popups', async (t) => {
    const web = await site(t, {
      '/away': (_, reply) => reply.writeHead(302, { location: `${web.other}/private` }).end(),
    });
    web.routes['/'] =
      `<iframe src="${web.other}/private"></iframe><a href="${web.other}/private" target=_blank>Open</a>`;
    const page = await (
      await new World(t, { 'rehearse.toml': '[browser]\nallowed_origins = ["http://127.0.0.1:*"]' }).stdio()
    ).open(web.url);
    await page.ok("I.click('Open'); I.wait(0.5)");
    for (const url of ['/away', `${web.other}/private`])
      match(await page.fails(`I.amOnPage('${url}')`), /BLOCKED_BY_CLIENT/);
    deepEqual(
      web.requests.filter(({ url }) => url === '/private'),
      [],
    );
  });

  test("an attached session shares its user's logins and leaves their tabs alone, while tests stay isolated", async (t) => {
    const world = new World(t);
    const web = await site(t, {
      '/mine': '<script>document.cookie = "user=me"; fetch("/status/200")</script>',
      '/': '<script>document.write(`[${document.cookie}]`)</script>',
    });
    const executable = / at (.*)/.exec((await world.cli(['doctor'])).out)[1];
    const chrome = spawn(
      executable,
      [
        '--headless',
        '--no-sandbox',
        '--disable-background-networking',
        '--remote-debugging-port=0',
        `--user-data-dir=${world.tmp}/own`,
        `${web.url}/mine`,
      ],
      { detached: true, stdio: 'ignore' },
    );
    world.cleanups.push(() => process.kill(-chrome.pid, 'SIGKILL'));
    await until(() => web.requests.some(({ url }) => url === '/status/200'));
    const address = `http://127.0.0.1:${fs.readFileSync(`${world.tmp}/own/DevToolsActivePort`, 'utf8').split('\n')[0]}`;

    const agent = await world.stdio(['--attach', address]);
    const page = await agent.open(web.url);
    await page.ok("I.see('[user=me]')");
    match((await page.save()).replay.error, /seen: +"\[\]"/);
    await agent.client.close();
    await until(
      async () =>
        (await (await fetch(`${address}/json`)).json())
          .filter(({ type }) => type === 'page')
          .map(({ url }) => url)
          .join() === `${web.url}/mine`,
      5,
    );
  });
}
