// Nothing passes from one test or session to the next.
import { deepEqual, equal } from 'node:assert/strict';
import { test } from 'node:test';
import { site } from './support/site.mjs';
import { World, go, see } from './support/world.mjs';

/** Each is true if an earlier visit can be told, and then leaves its own trace. */
const TRACES = {
  cookie: 'document.cookie.includes("own"), () => { document.cookie = "own=1; max-age=99"; }',
  httpOnly: 'await text("/cookie") === "sent", () => {}',
  local: 'localStorage.length, () => { localStorage.a = 1; }',
  session: 'sessionStorage.length, () => { sessionStorage.a = 1; }',
  name: 'window.name, () => { window.name = "a"; }',
  indexed:
    '(await indexedDB.databases()).length, () => new Promise((done) => { indexedDB.open("a").onsuccess = done; })',
  caches: '(await caches.keys()).length, () => caches.open("a")',
  files:
    '!(await (await navigator.storage.getDirectory()).keys().next()).done, async () => (await navigator.storage.getDirectory()).getFileHandle("a", { create: true })',
  worker:
    '(await navigator.serviceWorker.getRegistrations()).length, () => navigator.serviceWorker.register("/worker.js").then(() => navigator.serviceWorker.ready)',
  permission: '(await navigator.permissions.query({ name: "geolocation" })).state === "granted", () => {}',
  privateReply: 'await text("/private") !== await text("/count?of=private"), () => {}',
  publicReply: 'await text("/public") !== await text("/count?of=public"), () => {}',
};

const PAGE = `<script type=module>
  const text = async (url) => (await fetch(url)).text(), found = [];
  const look = async (name, isThere, leave) => { if (isThere) found.push(name); await leave(); };
  await text('/visit');
  ${Object.entries(TRACES)
    .map(([name, code]) => `await look('${name}', ${code});`)
    .join('\n')}
  document.body.append('found: [' + found.join() + ']');
</script><body>`;

async function app(t) {
  let visits = 0;
  const counted = (cache) => (_, reply) => reply.writeHead(200, { 'cache-control': cache }).end(String(visits));
  return site(t, {
    '/': PAGE,
    '/visit': (_, reply) => reply.end(String(visits++)),
    '/count': counted('no-store'),
    '/private': counted('private, max-age=99'),
    '/public': counted('public, max-age=99'),
    '/cookie': ({ headers }, reply) =>
      reply
        .writeHead(200, { 'set-cookie': 'hidden=1; HttpOnly; Max-Age=99' })
        .end(headers.cookie?.includes('hidden') ? 'sent' : ''),
    '/worker.js': (_, reply) => reply.writeHead(200, { 'content-type': 'text/javascript' }).end(''),
  });
}

const [NOTHING, EVERYTHING] = ['found: []', `found: [${Object.keys(TRACES).join()}]`];

test('a test finds its own traces, and none of the test before', async (t) => {
  const { url } = await app(t);
  const steps = [
    go(url),
    see(NOTHING),
    { action: 'emulate', permissions: ['geolocation'] },
    { action: 'reload' },
    see(EVERYTHING),
  ];
  const world = new World(t, { 'qa/a.yaml': steps, 'qa/b.yaml': steps, 'qa/c.yaml': steps });
  const { out } = await world.cli(['run', '--workers', '1', '--json']);
  deepEqual(
    JSON.parse(out).tests.map(({ outcome, failure }) => failure ?? outcome),
    ['passed', 'passed', 'passed'],
  );
});

test('a session finds none of another, open or ended', async (t) => {
  const [{ url }, agent] = [await app(t), await new World(t).stdio()];
  for (const isEnded of [false, true, true]) {
    const page = await agent.open(url);
    await page.ok("I.see('found:')");
    equal(await page.value("I.grabTextFrom('body')"), NOTHING);
    if (isEnded) await page.stop();
  }
});
