// What a session asserts reaches the saved test, or is listed as not saved.
import { deepEqual, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { listSelectors, startRecorder } from './support/recording.mjs';

const renderCart = ({ total = '$1,250.00', label = 'Showing 3 of 12 items', added = 1, items = ['Oak', 'Elm'] } = {}) =>
  `<title>Cart</title><p id=total>${total}</p><p id=label>${label}</p><ul id=list>${items.map((item) => `<li>${item}`).join('')}</ul>
   <button onclick="setTimeout(() => list.insertAdjacentHTML('beforeend', '<li>Ash'.repeat(${added})))">Add</button>`;
const TOTAL = "await I.grabTextFrom('#total')";
const LABEL = "await I.grabTextFrom('#label')";
const COUNT = "await I.grabNumberOfVisibleElements('li')";

for (const [code, bug] of [
  [`assert.strictEqual('$1,250.00', ${TOTAL})`, { total: '$1,250.001' }],
  [`assert.notEqual(${TOTAL}, '$0.00')`, { total: '$0.00' }],
  [`assert.match(${LABEL}, /^showing \\d+ of/i)`, { label: 'Showing none' }],
  [`assert.includes(${LABEL}, '12 items')`, { label: 'Showing 3 of 11 items' }],
  [
    `const label = ${LABEL}; assert(label.toLowerCase().startsWith('showing') && !label.includes('error'))`,
    { label: 'Showing error' },
  ],
  [`assert.ok(${TOTAL})`, { total: '' }],
  [`const total = Number((${TOTAL}).replace(/[$,]/g, '')); assert.ok(total >= 1000)`, { total: '$999.00' }],
  [`assert.lessThan(Number(/of (\\d+)/.exec(${LABEL})[1]), 20)`, { label: 'Showing 3 of 25 items' }],
  [`const before = ${COUNT}; I.click('Add'); I.see('Ash'); assert.equal(${COUNT}, before + 1)`, { added: 2 }],
  [
    `const count = () => I.grabNumberOfVisibleElements('li'); const before = await count(); I.click('Add'); assert.ok(before < await count())`,
    { added: 0 },
  ],
  [`const before = ${COUNT}; I.click('Add'); I.seeNumberOfElements('li', before + 1)`, { items: ['Oak'], added: 2 }],
  [`const items = await I.grabTextFromAll('li'); assert.ok(items.includes('Elm'))`, { items: ['Oak', 'Elmwood'] }],
  [
    `const items = await I.grabTextFromAll('li'); assert.equal(items.length, 2); assert.equal(items[1], 'Elm')`,
    { items: ['Elm', 'Oak'] },
  ],
  [`assert.deepEqual(await I.grabTextFromAll('li'), ['Oak', 'Elm'])`, { items: ['Elm', 'Oak'] }],
  [`const total = ${TOTAL}; I.click('Add'); assert.equal(total, '$1,250.00')`, { total: '$1' }],
  [`assert.ok(await I.executeScript(() => list.children.length === 2))`, { items: [] }],
]) {
  test(`${code} is saved, and fails for ${JSON.stringify(bug)}`, async (t) => {
    const { web, recordTest, assertExitCode } = await startRecorder(t, { '/': renderCart() });
    const { not_saved: omissions, notes } = await recordTest([code]);
    deepEqual([omissions, notes], [undefined, []]);
    web.routes['/'] = renderCart(bug);
    await assertExitCode(1);
  });
}

test('a comparison of two grabbed numbers passes when both differ from the session', async (t) => {
  const { web, recordTest, assertExitCode } = await startRecorder(t, { '/': renderCart() });
  await recordTest([`const before = ${COUNT}; I.click('Add'); I.seeNumberOfElements('li', before + 1)`]);
  web.routes['/'] = renderCart({ items: ['a', 'b', 'c', 'd'] });
  await assertExitCode(0);
});

test('logic, computed values and failed assertions are listed with their locators', async (t) => {
  const { openSession, savePage } = await startRecorder(t, { '/': renderCart() });
  const page = await openSession();
  await page.ok(`I.see('Oak'); if (${TOTAL} === '') throw new Error('empty')`);
  await page.ok(
    "const items = await I.grabTextFromAll('li'); assert.equal(items.filter((item) => item.length === 3).length, 2)",
  );
  await page.ok(`const count = ${COUNT}; I.see(\`of \${count * 6} items\`)`);
  match(
    await page.fails(`try { assert.equal(${LABEL}, 'none') } catch {}`),
    /assert.equal failed for "Showing 3 of 12 items" and "none"/,
  );
  await page.fails("I.see('Free delivery', '#label', step.timeout(0))");
  match(await page.fails("assert.ok(I.grabTextFrom('#total'))"), /is a promise/);
  const omissions = (await savePage(page)).not_saved.join('\n');
  match(omissions, /logic on the text of #total/);
  match(omissions, /items.filter.*computes with the text of li/);
  match(omissions, /computed from the count of li/);
  match(omissions, /assert.equal.*the text of #label, failed/);
  match(omissions, /#label contains "Free delivery"` failed/);
});

test('text that appears after a delay is saved against its row, although a menu has it at once', async (t) => {
  const renderPage = (
    status,
  ) => `<nav><a href=#>Archived</a></nav><table><tr><td>Old note<td>Archived<tr><td>Plan<td id=cell>New</table>
    <button onclick="setTimeout(() => { cell.textContent = '${status}' }, 200)">Put away</button>`;
  const { web, recordTest, assertExitCode } = await startRecorder(t, { '/': renderPage('Archived') });
  const { test: saved } = await recordTest(["I.click('Put away'); I.see('Archived')"]);
  equal(listSelectors(saved).at(-1), 'tr:has(:text-is("Plan"))');
  web.routes['/'] = renderPage('New');
  await assertExitCode(1);
});

test('text in one of several alerts passes whatever other alerts there are', async (t) => {
  const renderPage = (others) =>
    `${others}<button onclick="document.body.insertAdjacentHTML('beforeend', '<p role=alert>Saved')">Save</button>`;
  const { web, recordTest, assertExitCode } = await startRecorder(t, { '/': renderPage('') });
  await recordTest(["I.click('Save'); I.see('Saved')"]);
  web.routes['/'] = renderPage('<p role=alert>Maintenance tonight</p>');
  await assertExitCode(0);
});

test('retryTo is saved as one block with the attempt that passed, and fails after its last attempt', async (t) => {
  const renderPage = (clicks) =>
    `<button onclick="if (++this.value >= ${clicks}) out.textContent = 'Done'">Poll</button><p id=out>Busy</p>`;
  const { web, openSession, savePage, assertExitCode } = await startRecorder(t, { '/': renderPage(3) });
  const page = await openSession();
  await page.ok(
    "await retryTo(async () => { I.click('Poll'); assert.equal(await I.grabTextFrom('#out'), 'Done') }, 4, 10); I.see('Poll')",
  );
  await page.fails("await retryTo(() => I.see('Never', step.timeout(0)), 2)");
  const { test: saved, not_saved: omissions } = await savePage(page);
  deepEqual(
    saved.steps.map((step) => step.action),
    ['navigate', 'group', 'assert'],
  );
  deepEqual(
    [saved.steps[1].retry, saved.steps[1].steps.length, omissions.length],
    [{ count: 3, interval: 0.01 }, 2, 1],
  );
  web.routes['/'] = renderPage(5);
  await assertExitCode(1);
});

for (const [html, code, brokenHtml] of [
  [
    '<p id=a>12<p id=b>12',
    "const [a, b] = await Promise.all([I.grabTextFrom('#a'), I.grabTextFrom('#b')]); assert.equal(a, '12'); assert.equal(b, '12')",
    '<p id=a>13<p id=b>12',
  ],
  ['<p id=a>all good', "assert.ok(!(await I.grabTextFrom('#a')).toLowerCase().includes('error'))", '<p id=a>Error 500'],
]) {
  test(`${code} fails on ${brokenHtml}`, async (t) => {
    const { web, recordTest, assertExitCode } = await startRecorder(t, { '/': html });
    await recordTest([code]);
    web.routes['/'] = brokenHtml;
    await assertExitCode(1);
  });
}

for (const [html, code, expected] of [
  [
    '<p id=a>Showing 3 of 3',
    "assert.equal(Number((await I.grabTextFrom('#a')).match(/of (\\d+)/)[1]), 3)",
    'cannot express',
  ],
  [
    '<li>red oak<li>white oak',
    "for (const text of await I.grabTextFromAll('li')) assert.match(text, /oak/)",
    'in a loop',
  ],
]) {
  test(`${code} is listed as not saved`, async (t) => {
    const { recordTest } = await startRecorder(t, { '/': html });
    const { not_saved: omissions } = await recordTest([code]);
    equal(omissions.filter((omission) => omission.includes(expected)).length, 1, omissions.join('\n'));
  });
}
