// Mocks, emulation, downloads, hydration, IME, and the checks of what the browser observed.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { pageTests } from './support/site.mjs';

const on = pageTests();
const replays = async (page) => {
  const { replay, yaml } = await page.save();
  equal(replay.status, 'completed', replay.error);
  return yaml;
};

on.devtools(
  'mocks, blocks and requests, also across origins and in frames',
  (web) => {
    web.routes['/framed'] =
      '<script>fetch("/api/items").then((r) => r.text()).then((text) => document.write(text))</script>';
    return `<button onclick="fetch('${web.other}/api/items?page=2', {method: 'POST', headers: {'x-a': 1}}).then((r) => r.text(), String).then((text) => out.textContent = text)">Load</button><p id=out></p><iframe src="${web.other}/framed"></iframe>`;
  },
  async (page) => {
    await page.ok(`I.mockRequest('/api/*', {status: 201, json: {items: ['mocked']}}); I.click('Load'); I.see('mocked'); I.seeRequest('/api/items', {method: 'post', status: 201});
    I.dontSeeRequest('*/api/items?page=3'); I.refreshPage(); I.see('mocked', 'iframe >> body'); I.blockRequests('*/items*'); I.click('Load'); I.see('Failed to fetch')`);
    match(await replays(page), /action: mock\s+url: \/api\/\*\s+status: 201/);
    await page.ok("I.stopMocking(); I.refreshPage(); I.see('status page', 'iframe >> body')");
    match(await page.fails("I.seeRequest('/api/none', step.timeout(0))"), /seen: .*\/api\/items 404/);
    match(await page.fails("I.dontSeeRequest('api/items')"), /can match no URL/);
  },
);

on.devtools(
  'console errors are reported and checked, even after a flood',
  `<button onclick="fetch('/status/500').then(() => { console.error('Oops'); for (let n = 0; n < 1500; n++) console.log(n) })">Go</button>`,
  async (page) => {
    await page.ok('I.dontSeeConsoleErrors()');
    match(await page.fails("I.click('Go'); I.dontSeeConsoleErrors()"), /seen: +"Oops"/);
    match(
      await page.ok(
        "I.dontSeeConsoleErrors('Oop'); I.executeScript(() => { console.error('Again'); return fetch('/status/503').then(() => {}) })",
      ),
      /console: "Again"\nrequest: GET \S+ answered 503/,
    );
  },
);

on('viewport presets', '', async (page) => {
  deepEqual(await page.value('I.executeScript(() => [innerWidth, innerHeight])'), [1280, 720]);
  await page.ok("I.emulate({viewport: 'tablet'})");
  deepEqual(await page.value('I.executeScript(() => [innerWidth, innerHeight])'), [768, 1024]);
  match(await page.fails("I.emulate({viewport: 'mobil'})"), /try `mobile`/);
});

on.devtools(
  'locale, time zone, colour scheme and place, in later tabs too',
  (web) => {
    web.routes['/where'] = ({ headers }, reply) =>
      reply.writeHead(200, { 'content-type': 'text/html' })
        .end(`<body><script>navigator.geolocation.getCurrentPosition(({ coords }) => document.body.append(
    ['${headers['accept-language']}', (1.5).toLocaleString(), new Date(0).getHours(), matchMedia('(prefers-color-scheme: dark)').matches, coords.latitude].join(' ')))</script>`);
    return '';
  },
  async (page) => {
    await page.ok(`I.emulate({locale: 'de-DE', timezone: 'Asia/Tokyo', colorScheme: 'dark', permissions: ['geolocation'], geolocation: [48.5, 2]});
    I.openNewTab(); I.amOnPage('/where'); I.see('de-DE 1,5 9 true 48.5'); I.closeCurrentTab()`);
    await replays(page);
    match(await page.fails("I.emulate({timezone: 'Mars/Olympus'})"), /Invalid time zone/);
  },
);

on.devtools(
  'a download is waited for, and its name is made safe',
  (web) => {
    web.routes['/export'] = (_, reply) => {
      reply
        .writeHead(200, { 'content-disposition': 'attachment; filename="../a;$(b).csv"' })
        .write('id,name\n'.repeat(500));
      setTimeout(() => reply.end('1,fern'), 300);
    };
    return '<a href=/export>Export</a>';
  },
  async (page) => {
    await page.ok("I.dontSeeDownload(); I.click('Export'); I.seeDownload('*.csv', '1,fern')");
    match(await page.ok("I.amOnPage('/export')"), /Downloaded "[\w()-]+\.csv", 4006 bytes, to \S+\/downloads\/2-/);
    ok(fs.readFileSync(await page.value('I.grabDownload()'), 'utf8').endsWith('fern'));
    await page.fails("I.seeDownload('*.pdf', step.timeout(0))");
    await replays(page);
  },
);

on.devtools(
  'text is typed through IME composition',
  `<input><script>log = []; for (const type of ['compositionstart', 'compositionupdate', 'compositionend']) addEventListener(type, (e) => log.push(type.slice(11) + e.data))</script>`,
  async (page) => {
    await page.ok("I.fillField('input', '日本', step.opts({ime: true})); I.seeInField('input', '日本')");
    deepEqual(await page.value("I.executeScript('log')"), ['start', 'update日', 'update日本', 'update日本', 'end日本']);
    match(await replays(page), /ime: true/);
  },
);

on(
  "a step waits for a framework's hydration",
  `<input id=a><script>__NEXT_DATA__ = {}; setTimeout(() => { a.value = ''; a.__reactFiber$x = 1; a.oninput = () => document.title = a.value }, 700)</script>`,
  async (page) => {
    await page.ok("I.refreshPage(); I.fillField('#a', 'kept'); I.seeTitleEquals('kept')");
  },
);

on(
  'a click waits for the script that a page is still fetching',
  (web) => {
    web.routes['/late.js'] = (_, reply) =>
      setTimeout(
        () =>
          reply
            .writeHead(200, { 'content-type': 'text/javascript', 'cache-control': 'no-store' })
            .end('b.onclick = () => document.title = "hydrated"'),
        1200,
      );
    return '<button id=b>Buy</button><script async src=/late.js></script>';
  },
  async (page) => {
    await page.ok("I.refreshPage(); I.click('Buy'); I.seeTitleEquals('hydrated')");
  },
);

on.devtools(
  'a click waits for a handler that a timer attaches',
  '<button id=b>Buy</button><script>setTimeout(() => b.addEventListener("click", () => document.title = "hydrated"), 700)</script>',
  async (page) => {
    await page.ok("I.dontSeeConsoleErrors(); I.refreshPage(); I.click('Buy'); I.seeTitleEquals('hydrated')");
  },
);

on(
  'attributes, states and dialogs',
  '<button id=b data-kind=buy disabled>Buy</button><input id=i><a href=# onclick="alert(`Saved it`)">Save</a>',
  async (page) => {
    await page.ok(`I.seeAttribute('#b', 'data-kind', 'buy'); I.dontSeeAttribute('#b', 'title'); I.seeState('#b', 'disabled'); I.dontSeeState('#i', 'focused');
    I.click('#i'); I.seeState('#i', 'focused'); I.click('Save'); I.seeInPopup('Saved'); I.dontSeeInPopup('Lost'); I.acceptPopup()`);
    match(
      await page.fails("I.seeAttribute('#b', 'data-kind', 'sell', step.timeout(0))"),
      /expected: "sell"\s+seen: +"buy"/,
    );
    await replays(page);
  },
);

on(
  'an ARIA snapshot matches by order and nesting',
  `<nav><a href=#>Home</a></nav><main><h1>Cart</h1><label><input type=checkbox checked>Gift</label><button>Pay now</button></main>
  <sealed-box style="display:block"></sealed-box><script>customElements.define('sealed-box', class extends HTMLElement { connectedCallback() { this.attachShadow({mode: 'closed'}).innerHTML = '<p>Inside' } })</script>`,
  async (page) => {
    const lines = (text) => `I.seeAriaSnapshot(${JSON.stringify(text)}, step.timeout(0))`;
    await page.ok(
      `${lines('- navigation\n- main:\n  - heading "Cart"\n  - checkbox "Gift" [checked] [e99]\n  - button')}; I.seeAriaSnapshot(await I.grabAriaSnapshot())`,
    );
    await replays(page);
    for (const wrong of [
      '- main\n  - link "Home"',
      '- main\n- navigation',
      '- button "Pay"',
      '- heading "Cart" [level=2]',
    ])
      match(await page.fails(lines(wrong)), /the snapshot lacks/);
    match(page.first, /<sealed-box> may have a closed shadow root/);
  },
);

on(
  'a screenshot is compared with a baseline that only an explicit update writes',
  `<div id=card style="width:200px;height:100px;background:teal"><div id=clock style="width:150px;height:30px"></div></div>
  <p><input autofocus><script>setInterval(() => clock.textContent = Date.now(), 20)</script>`,
  async (page, { world, browser }) => {
    const compare = (more) =>
      `I.seeScreenshotMatches('card', {selector: '#card', mask: '#clock', ${more}}, step.timeout(0.5))`;
    match(await page.fails(compare('')), /there is no baseline/);
    await page.ok(`${compare('update: true')}; I.wait(0.1); ${compare('')}`);
    equal(fs.readFileSync(world.path(`qa/screenshots/card.${browser}.png`)).readUInt32BE(16), 200);
    doesNotMatch(await replays(page), /update/);

    const failure = await page.fails(
      `I.executeScript(() => { card.style.boxShadow = 'inset 0 -10px black' }); ${compare('')}`,
    );
    match(failure, /10\.000% of the pixels differ/);
    ok(fs.existsSync(/diff: (.*)/.exec(failure)[1]));
    await page.ok(compare('threshold: 0.11'));
    const { path } = await page.save({ replay: false });
    fs.rmSync(world.path('qa/screenshots'), { recursive: true });
    const run = async (...args) => (await world.cli(['run', path, '--browser', browser, ...args])).code;
    deepEqual([await run(), await run('--update-screenshots')], [1, 0]);
    ok(world.has(`qa/screenshots/card.${browser}.png`));
  },
);
