import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { changes } from './support/changes.mjs';
import { site } from './support/site.mjs';
import { World, check, go, see } from './support/world.mjs';

const form = ({
  field = 'Name',
  save = 'Save',
  done = 'Saved',
  more = '',
} = {}) => `<title>Profile</title><main><h1>Profile</h1><label>${field} <input name="who"></label>
  <button onclick="document.querySelector('p').textContent = '${done}'">${save}</button><button>Cancel</button><p>Not yet</p></main>${more}`;

const SOURCE = `# Edits the profile.
meta: {name: profile}
steps:
  - action: navigate   # first
    url: /

  - action: type
    selector: role=textbox[name="Name"]    # the field
    text: guest
  - {action: click,   selector: 'role=button[name="Save"]'}
  - {action: assert, assertion: {type: element_contains_text, selector: main, expected: Saved}}
`;

/** A project whose test has passed once. */
async function passing(t, files = { 'qa/profile.yaml': SOURCE }) {
  const web = await site(t, { '/': form() });
  const world = new World(t, { 'rehearse.toml': `base_url = "${web.url}"\n[run]\nstep_timeout = 1\n`, ...files });
  const first = await world.cli(['run']);
  assert.equal(first.code, 0, first.text);
  return { web, world };
}

test('one reply under 2 KB tells the cause, and the offer is proved before the file changes', async (t) => {
  const { web, world } = await passing(t);
  const agent = await world.stdio();
  web.routes['/'] = form({ save: 'Submit', more: '<script>console.error("boom"); fetch("/status/500")</script>' });
  const text = await agent.ok('run_test', { test: 'profile' });
  const { status, error, execution_id } = JSON.parse(text);
  assert.equal(status, 'failed');
  assert.ok(Buffer.byteLength(text) < 2000, `${text.length} bytes`);
  for (const part of [
    'qa/profile.yaml:10',
    'nothing matches (waited 1',
    'console: "boom"',
    '/status/500',
    '- button "Save"',
    '+ button "Submit"',
    `+  - {action: click,   selector: 'role=button[name="Submit"]'}`,
  ]) {
    assert.ok(error.includes(part), `${part} in ${error}`);
  }

  assert.match(await agent.ok('repair_test', { execution_id, dry_run: true }), /a replay passed\. No file was changed/);
  assert.equal(world.read('qa/profile.yaml'), SOURCE);
  assert.equal((await world.cli(['run', '--last-failed'])).code, 1, 'a trial is not a pass of the test');

  assert.match(await agent.ok('repair_test', { test: 'profile' }), /^Repaired 1 locator[^]*@@ -10 \+10 @@/);
  assert.equal(world.read('qa/profile.yaml'), SOURCE.replace('"Save"', '"Submit"'));
  assert.match((await world.cli(['run', '--last-failed'])).err, /nothing to run/);
  assert.match(await agent.fails('repair_test', { execution_id }), /no longer there as it ran/);

  web.routes['/'] = form({ save: 'Keep' });
  assert.match(
    (await agent.json('run_test', { test: 'profile' })).error,
    /name="Keep"/,
    'the proof is the new last passing run',
  );
});

test('the reply stays under 2 KB on a noisy page, and leaves out errors that the passing run had', async (t) => {
  const noise = (text) => `<script>for (let i = 0; i < 30; i++) console.error(i + '${text.repeat(300)}')</script>`;
  const { web, world } = await passing(t);
  web.routes['/'] = form({ more: '<script>setTimeout(() => console.error("as ever"))</script>' });
  await world.cli(['run']);
  const agent = await world.stdio();
  web.routes['/'] = form({
    done: '"é'.repeat(900).replaceAll('"', '&quot;'),
    more: `${noise('日本')}${Array.from({ length: 50 }, (_, i) => `<p>${i}${'語"'.repeat(90)}</p>`).join('')}`,
  });
  const text = await agent.ok('run_test', { test: 'profile', plugins: { aiTrace: true } });
  assert.ok(Buffer.byteLength(text) < 2000, `${Buffer.byteLength(text)} bytes`);
  assert.match(JSON.parse(text).error, /profile\.yaml:11[^]*expected: "Saved"[^]*seen:/);

  web.routes['/'] = form({ done: 'Refused', more: '<script>setTimeout(() => console.error("as ever"))</script>' });
  const { error, execution_id } = await agent.json('run_test', { test: 'profile' });
  assert.match(error, /- Saved\s+\+ Refused/);
  assert.doesNotMatch(error, /as ever|repair/);
  assert.match(await agent.fails('repair_test', { execution_id }), /No repair is on offer/);
});

test('rehearse repair follows several stale locators, and keeps every other byte', async (t) => {
  const encode = (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le');
  const { web, world } = await passing(t, { 'qa/profile.yaml': encode(SOURCE) });
  fs.chmodSync(world.path('qa/profile.yaml'), 0o640);
  web.routes['/'] = form({ field: 'Nickname', save: 'Submit' });
  assert.equal((await world.cli(['repair', '--dry-run'])).code, 1);
  assert.deepEqual(fs.readFileSync(world.path('qa/profile.yaml')), encode(SOURCE));
  const { code, text } = await world.cli(['repair']);
  assert.equal(code, 0, text);
  assert.match(text, /Repaired 2 locators/);
  assert.deepEqual(
    fs.readFileSync(world.path('qa/profile.yaml')),
    encode(
      SOURCE.replace('"Save"', '"Submit"').replace('role=textbox[name="Name"]', `'role=textbox[name="Nickname"]'`),
    ),
  );
  assert.equal(fs.statSync(world.path('qa/profile.yaml')).mode & 0o777, 0o640);
});

test('a repair that the assertions do not bear out changes nothing', async (t) => {
  const { web, world } = await passing(t);
  web.routes['/'] = form({ save: 'Save as draft', done: 'Drafted' });
  const { code, text } = await world.cli(['repair']);
  assert.equal(code, 1);
  assert.match(text, /Not repaired, and no file was changed[^]*expected: "Saved"/);
  assert.equal(world.read('qa/profile.yaml'), SOURCE);
});

test('a repair is refused if it would leave a check unable to fail, or break another caller', async (t) => {
  const selector = 'role=button[name="Save"]';
  const call = (url) => [go(url), { action: 'call', file: 'flows.yaml', flow: 'save' }, see('Saved')];
  const { web, world } = await passing(t, {
    'qa/gone.yaml': [
      go('/'),
      { action: 'click', selector },
      { action: 'script', code: 'document.querySelector("[onclick]").remove()' },
      check('element_hidden', undefined, { selector }),
    ],
    'qa/a.yaml': call('/'),
    'qa/b.yaml': call('/?old'),
    'qa/flows.yaml': { define: { save: { steps: [{ action: 'click', selector }] } } },
  });
  web.routes['/'] = (_, reply, url) => reply.end(`<!doctype html>${form(url.search ? {} : { save: 'Submit' })}`);
  const { code, text } = await world.cli(['repair']);
  assert.equal(code, 1);
  assert.match(text, /the check at qa\/gone\.yaml:\d+ still names the old element/);
  assert.match(text, /the replay failed[^]*test: qa\/b\.yaml/);
  assert.doesNotMatch(world.read('qa/gone.yaml') + world.read('qa/flows.yaml'), /Submit/);
});

test('a token that a page shows is not remembered', async (t) => {
  const { web, world } = await passing(t);
  web.routes['/'] = form({ more: '<p>Key: sk_live_4eC39HqLyjWDarjtT1zdp7dc.</p>' });
  assert.equal((await world.cli(['run'])).code, 0);
  assert.deepEqual(/Key: [^.]*/.exec(world.everythingWritten())[0].length, 'Key: ***0000'.length);
});

test('the selector of an assertion or a capture is never repaired', async (t) => {
  const selector = 'role=button[name="Save"]';
  const { web, world } = await passing(t, {
    'qa/a.yaml': [go('/'), check('element_visible', undefined, { selector })],
    'qa/b.yaml': [go('/'), { action: 'capture', from: 'text', selector, into: 'it' }],
  });
  web.routes['/'] = form({ save: 'Submit' });
  const { tests } = JSON.parse((await world.cli(['run', '--json'])).out);
  assert.deepEqual(
    tests.map(({ failure }) => [failure.repair, failure.changes]),
    Array(2).fill([undefined, ['- button "Save"', '+ button "Submit"']]),
  );
});

test('a button whose label changed in one word is repaired', async (t) => {
  const renderForm = (label) =>
    `<h1>New issue</h1><input aria-label=Title><button>${label}</button><a href=/>Cancel</a>`;
  const web = await site(t, { '/': renderForm('Create Issue') });
  const click = { action: 'click', selector: 'role=button[name="Create Issue"]', timeout: 0.3 };
  const world = new World(t, { 'qa/a.yaml': [go(web.url), click, see('New issue')] });
  assert.equal((await world.cli(['run'])).code, 0);
  web.routes['/'] = renderForm('Submit Issue');
  assert.equal((await world.cli(['repair'])).code, 0);
  assert.match(world.read('qa/a.yaml'), /Submit Issue/);
});

test('a flow that two tests share is repaired once, inside its frame', async (t) => {
  const caller = [go('/outer'), { action: 'call', file: 'flows.yaml', flow: 'save' }, see('Saved', 'iframe >> main')];
  const web = await site(t, { '/': form(), '/outer': '<iframe src="/"></iframe>' });
  const world = new World(t, {
    'rehearse.toml': `base_url = "${web.url}"\n[run]\nstep_timeout = 1\n`,
    'qa/a.yaml': caller,
    'qa/b.yaml': caller,
    'qa/flows.yaml': { define: { save: { steps: [{ action: 'click', selector: 'iframe >> text="Save"' }] } } },
  });
  assert.equal((await world.cli(['run'])).code, 0);
  web.routes['/'] = form({ save: 'Submit' });
  const { code, text } = await world.cli(['repair']);
  assert.equal(code, 0, text);
  assert.match(text, /It passes now/);
  assert.equal(
    JSON.parse(world.read('qa/flows.yaml')).define.save.steps[0].selector,
    'iframe >> role=button[name="Submit"]',
  );
});

test('on generated page changes the first candidate is right, and a removed control gets none', async (t) => {
  const web = await site(t);
  const world = new World(t, {
    'rehearse.toml': `base_url = "${web.url}"\n[run]\nworkers = 4\n[plugins]\nscreenshot = false\n`,
  });
  const runAll = async (folder, side) => {
    for (const change of changes) web.routes[`/${change.id}`] = change[side];
    const { tests } = JSON.parse((await world.cli(['run', folder, '--json'])).out);
    return Object.fromEntries(tests.map((record) => [record.name, record]));
  };
  for (const { id, selector } of changes)
    world.write({ [`qa/${id}.yaml`]: [go(`/${id}`), { action: 'hover', selector, timeout: 0.1 }] });
  assert.deepEqual(
    Object.values(await runAll('qa', 'before')).flatMap((record) => record.error_message ?? []),
    [],
  );
  const broken = await runAll('qa', 'after');
  assert.deepEqual(
    changes.filter(({ id }) => broken[id].status !== 'failed').map(({ id }) => id),
    [],
  );

  const offered = changes.filter(({ id }) => broken[id].failure.repair);
  assert.deepEqual(
    offered.filter(({ isRepairable }) => !isRepairable).map(({ id }) => id),
    [],
  );
  for (const { id } of offered) {
    world.write({
      [`judge/${id}.yaml`]: [
        go(`/${id}`),
        check('element_attribute', 'x-it', { attribute: 'lang', selector: broken[id].failure.repair.candidates[0] }),
      ],
    });
  }
  const judged = await runAll('judge', 'after');
  const repairable = changes.filter(({ isRepairable }) => isRepairable);
  const missed = repairable
    .filter(({ id }) => judged[id]?.status !== 'completed')
    .map(({ id }) => `${id} (${judged[id] ? 'wrong' : 'none'})`);
  t.diagnostic(
    `right in ${repairable.length - missed.length} of ${repairable.length}; none offered for ${changes.length - repairable.length} removals; missed: ${missed.join(', ') || 'none'}`,
  );
  assert.ok(missed.length <= repairable.length / 10, missed.join(', '));
});
