// A recorded selector finds the same element in a later run, and no other one.
import { deepEqual, doesNotMatch, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { listSelectors, sendHtml, startRecorder } from './support/recording.mjs';
import { refOf } from './support/world.mjs';

for (const [html, code, expected] of [
  ['<button data-testid=save id=go>Save</button>', "I.click('Save')", 'data-testid="save"'],
  ['<button class=primary>Save</button>', "I.click('button.primary')", 'button.primary'],
  ['<button class="css-1x9k2a">Save</button>', "I.click('.css-1x9k2a')", 'role=button[name="Save"]'],
  ['<button class="Form_save__aKdwe">Save</button>', "I.click('.Form_save__aKdwe')", 'role=button[name="Save"]'],
  ['<input id=":r7:" name=city>', 'I.fillField(\'[id=":r7:"]\', "x")', 'input[name="city"]'],
  ['<form><input id=mui-12></form><input>', "I.fillField('#mui-12', 'x')", 'form >> role=textbox'],
  ['<a href=#>Inbox (12)</a>', "I.click('Inbox')", 'role=link[name=/^Inbox[\\W\\d]*$/]'],
  ['<button>Delete 3 items</button>', "I.click('Delete')", 'role=button[name=/^Delete[\\W\\d]*items?$/]'],
  ['<a href=#>Build <span class=badge>running</span></a>', "I.click('Build')", 'role=link[name=/^Build.*$/]'],
  ['<button>Synced 5 minutes ago</button>', "I.click('Synced')", 'role=button[name=/^Synced.*$/]'],
  ['<button>Room 1</button>', "I.click('Room 1')", 'role=button[name="Room 1"]'],
  ['<a href=#>Room <b>1</b></a>', "I.click('Room 1')", 'role=link[name="Room 1"]'],
  ['<button>Buy 10 credits</button>', "I.click('Buy 10 credits')", 'role=button[name="Buy 10 credits"]'],
  ['<button>Delete 3 items</button>', "I.click('Delete 3 items')", 'role=button[name=/^Delete[\\W\\d]*items?$/]'],
  [
    '<table><tr><td>Top 10 movies<td>Ada<td><button>Delete</button></table>',
    `I.click('Delete', 'tr:has-text("Top 10 movies")')`,
    'tr:has(:text-is("Top 10 movies")) >> role=button[name="Delete"]',
  ],
  [
    '<table><tr><td>Ada<td>Room 1<td><button>Delete</button></table>',
    `I.click('//tr[contains(., "Room 1")]//button')`,
    'tr:has(:text-is("Room 1")) >> role=button[name="Delete"]',
  ],
  [
    '<div id=s3bucket><button>Delete</button></div>',
    "I.click('Delete', '#s3bucket')",
    '#s3bucket >> role=button[name="Delete"]',
  ],
  ['<div onclick="">Open<span hidden>-debug</span></div>', "I.click('Open')", 'text="Open"'],
  [
    '<style>a::after {content: "Docs"; visibility: hidden}</style><a href=#>Docs</a>',
    "I.click('Docs')",
    'role=link[name="Docs"]',
  ],
  ['<div role=dialog><button>Delete</button></div>', "I.click('Delete')", 'role=dialog >> role=button[name="Delete"]'],
  [
    '<table><tr><td>Failed<td>10:42<td>Backup<td><button>Retry</button></table>',
    "I.click('Retry')",
    'tr:has(:text-is("Backup")) >> role=button[name="Retry"]',
  ],
  ['<ul><li><a href=# data-testid=item>Sandbox</a></ul>', "I.click('Sandbox')", 'role=link[name="Sandbox"]'],
  [
    '<section id=billing><button>Edit</button></section>',
    "within('#billing', () => I.click('Edit'))",
    '#billing >> role=button[name="Edit"]',
  ],
]) {
  test(`${code} on ${html} is saved as ${expected}`, async (t) => {
    const { recordTest } = await startRecorder(t, { '/': html });
    deepEqual(listSelectors((await recordTest([code])).test), [expected]);
  });
}

test('browser.test_id_attribute names the attribute that selectors prefer', async (t) => {
  const settings = '[browser]\ntest_id_attribute = "data-qa"';
  const { recordTest } = await startRecorder(
    t,
    { '/': '<button data-testid=a data-qa=save>Save</button>' },
    { settings },
  );
  deepEqual(listSelectors((await recordTest(["I.click('Save')"])).test), ['[data-qa="save"]']);
});

for (const context of ['\'tr:has-text("Room 1")\'', "{role: 'row', name: 'Room 1'}", 'undefined']) {
  test(`a click in the only row, with the context ${context}, never replays on Room 14`, async (t) => {
    const renderRooms = (...names) =>
      `<table>${names.map((name) => `<tr><td>${name}<td><button onclick="fetch('/book?${name}')">Book</button>`).join('')}</table>`;
    const { web, recordTest, assertExitCode } = await startRecorder(t, { '/': renderRooms('Room 1'), '/book': '' });
    await recordTest([`I.click('Book', ${context}); I.seeRequest('/book')`], { replay: false });
    web.routes['/'] = renderRooms('Room 14', 'Room 1 annex', 'Room 1');
    await assertExitCode(0);
    web.routes['/'] = renderRooms('Room 14');
    await assertExitCode(1);
    deepEqual(
      web.requests.map(({ url }) => url).filter((url) => url.startsWith('/book')),
      ['/book?Room%201', '/book?Room%201'],
    );
  });
}

test('a name, a cell and a frame title that look stable but differ in the replay are not used', async (t) => {
  const words = ['maple', 'cedar', 'alder', 'hazel', 'larch'];
  const renderPage = (word) => `<button id=resume>Resume ${word}</button><iframe title="${word}" src=/card></iframe>
    <table><tr><td>${word}<td>Backup<td><button>Retry</button><tr><td>other<td>Deploy<td><button>Retry</button></table>`;
  const routes = {
    '/': (_, response) => sendHtml(response, renderPage(words.shift())),
    '/card': '<input aria-label=Holder>',
  };
  const { openSession, savePage, assertExitCode } = await startRecorder(t, routes);
  const page = await openSession();
  await page.ok(
    `I.click('Resume'); I.fillField('${refOf(page.first, 'Holder')}', 'x'); I.click('${refOf(page.first, 'Backup')}')`,
  );
  doesNotMatch((await savePage(page)).yaml, /maple/);
  await assertExitCode(0);
});

for (const [effect, script] of Object.entries({
  'hides rows': 'for (const row of list.children) row.hidden = !row.textContent.includes(filter.value)',
  'saves a draft': "fetch('/draft', { method: 'POST' }).then(() => { filter.dataset.saved = filter.value })",
})) {
  test(`a debounce that ${effect} between two calls is waited for in the replay`, async (t) => {
    const html = `<input id=filter aria-label=Filter><ul id=list><li>oak<li>elm</ul>
      <button onclick="fetch('/state?' + list.innerText.split(/\\s+/) + filter.dataset.saved)">Apply</button>
      <script>let timer; filter.oninput = () => { clearTimeout(timer); timer = setTimeout(() => { ${script} }, 700) }</script>`;
    const { web, openSession, savePage } = await startRecorder(t, { '/': html, '/state': '', '/draft': '' });
    const page = await openSession();
    await page.ok("I.fillField('Filter', 'elm')");
    await sleep(1200);
    await page.ok("I.click('Apply'); I.seeRequest('/state')");
    match((await savePage(page)).yaml, /idle: 1/);
    const [inSession, inReplay] = web.requests.map(({ url }) => url).filter((url) => url.startsWith('/state'));
    equal(inReplay, inSession);
  });
}
