// A recorded test follows the values that differ from one run to the next.
import { deepEqual, doesNotMatch, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { createProjectApp, startRecorder } from './support/recording.mjs';

const CREATE = "I.fillField('Name', name); I.click('Create');";

test('a unique value is followed into a locator, a slug, upper case and a later call', async (t) => {
  const state = {};
  const { openSession, savePage, assertExitCode } = await startRecorder(t, createProjectApp(state));
  const page = await openSession();
  const reply = await page.ok(`const name = unique('Crew'); ${CREATE} I.see(name.toUpperCase()); return name`);
  const [, name] = /^Returned: (Crew[a-z]{8})$/m.exec(reply);
  await page.ok(
    `I.seeInCurrentUrl('#${name.toLowerCase()}'); I.click('All'); I.click('${name}'); I.see('${name}', 'h1')`,
  );
  const { yaml, test: saved } = await savePage(page);
  doesNotMatch(yaml, new RegExp(name.slice(4), 'i'));
  deepEqual(saved.vars, { crew_suffix: '${{unique}}', crew: 'Crew${crew_suffix}' });
  await assertExitCode(0);
  state.dropsNewRows = true;
  await assertExitCode(1);
});

for (const expression of [
  "'Crew ' + Date.now()",
  '`Crew ${Date.now().toString(36)}`',
  "'Crew' + String(new Date().getTime()).slice(-6)",
  "'Crew ' + Math.random().toString(36).slice(2, 8)",
  "'Crew ' + Math.floor(100000 + Math.random() * 900000)",
  "'Crew ' + crypto.randomUUID()",
  "'Crew ' + crypto.randomUUID().slice(0, 8)",
]) {
  test(`the value of ${expression} is generated again in each run`, async (t) => {
    const { recordTest, assertExitCode } = await startRecorder(t, createProjectApp());
    await recordTest([`const name = ${expression}; ${CREATE} I.click('All'); I.click(name); I.see(name, 'h1')`], {
      replay: false,
    });
    await assertExitCode(0);
    await assertExitCode(0);
  });
}

for (const [problem, state] of Object.entries({ 'is taken': {}, 'matches twice': { allowsDuplicates: true } })) {
  test(`a typed literal that ${problem} in the replay is made unique, and the response says so`, async (t) => {
    const { recordTest, assertExitCode } = await startRecorder(t, createProjectApp(state));
    const code = `const name = 'Night crew'; ${CREATE} I.seeInCurrentUrl('#night-crew'); I.click('All'); I.click(name); I.see(name)`;
    const { notes } = await recordTest([code]);
    match(notes.join('\n'), /"Night crew".*unique/);
    await assertExitCode(0);
  });
}

test('an id from the URL is captured for a later URL and assertion', async (t) => {
  const { recordTest, assertExitCode } = await startRecorder(t, createProjectApp());
  const { test: saved } = await recordTest([
    `const name = unique('Crew'); ${CREATE} I.click('All'); I.amOnPage('/project?id=1'); I.see(name); I.see('Project #1')`,
  ]);
  deepEqual(saved.steps[3], { action: 'capture', into: 'id', from: 'url', pattern: 'id=(\\d+)' });
  await assertExitCode(0);
});

test('an id from the page text is captured, so the row of the session cannot satisfy the test', async (t) => {
  const state = { hidesId: true, firstId: 5001 };
  const { recordTest, assertExitCode } = await startRecorder(t, createProjectApp(state));
  await recordTest([`const name = unique('Crew'); ${CREATE}`, "I.click('All'); I.see('5001')"]);
  state.dropsNewRows = true;
  await assertExitCode(1);
});

test('a number that is the same in the replay stays a literal', async (t) => {
  const routes = {
    '/': '<form method=post action=/pay><button>Pay</button></form>',
    '/pay': '<main>Order 4400</main>',
  };
  const { recordTest } = await startRecorder(t, routes);
  const { yaml } = await recordTest(["I.click('Pay')", "I.see('Order 4400')"]);
  match(yaml, /expected: Order 4400/);
  doesNotMatch(yaml, /capture/);
});

test('a part of a grabbed URL is captured with a pattern', async (t) => {
  const { recordTest, assertExitCode } = await startRecorder(t, createProjectApp());
  await recordTest(
    [
      `const name = unique('Crew'); ${CREATE} const id = new URL(await I.grabCurrentUrl()).searchParams.get('id');
       I.click('All'); I.amOnPage('/project?' + new URLSearchParams({ id })); I.see(name)`,
    ],
    { replay: false },
  );
  await assertExitCode(0);
});

test('a grabbed value that a later call writes out is captured only where that cannot hide a bug', async (t) => {
  let visitCount = 0;
  const routes = {
    '/': (_, response) =>
      response.writeHead(200, { 'content-type': 'text/html' })
        .end(`<p id=word>${['oak', 'elm', 'ash', 'yew'][visitCount++]}</p>
        <p id=total>42.00</p><input aria-label=Answer oninput="result.textContent = value === word.textContent"><p id=result></p>`),
  };
  const { recordTest } = await startRecorder(t, routes);
  const { test: saved } = await recordTest([
    "await I.grabTextFrom('#word'); await I.grabTextFrom('#total')",
    "I.see('42.00', '#total'); I.fillField('Answer', 'oak'); I.see('true', '#result')",
  ]);
  equal(saved.steps.find((step) => step.action === 'type').text, '${word}');
  equal(saved.steps.find((step) => step.action === 'assert').assertion.expected, '42.00');
});

test('URL and URLSearchParams parse and encode as in a browser', async (t) => {
  const page = await (await startRecorder(t, { '/': '' })).openSession();
  const code = `(() => {
    const url = new URL('../b c?x=1&x=2#top', 'https://example.test:8443/a/z/');
    url.searchParams.set('q', 'a&b é');
    url.searchParams.delete('x', '1');
    url.hash = '';
    return [url.href, url.origin, [...new URLSearchParams('?a=1+2&b')], URL.canParse('nope')];
  })()`;
  deepEqual(await page.value(code), eval(code));
  match(await page.fails("new URL('nope')"), /`nope` is not a valid URL/);
});
