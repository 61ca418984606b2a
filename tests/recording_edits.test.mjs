// Listing and editing a recording, and adding recorded steps to an existing test.
import { deepEqual, equal, match } from 'node:assert/strict';
import { test } from 'node:test';
import { format } from 'prettier';
import { parse } from 'yaml';
import { createProjectApp, listSelectors, startRecorder } from './support/recording.mjs';

const ROUTES = {
  '/': '<a href=/help>Help</a> <a href=/shop>Shop</a>',
  '/help': '<h1>Help</h1><a href=/>Home</a>',
  '/shop':
    '<h1>Shop</h1><input aria-label=Note><button onclick="out.textContent = `Bought`">Buy</button><p id=out></p>',
};

test('edit_recording lists steps and detours, and dropped steps are not saved', async (t) => {
  const { agent, openSession, savePage } = await startRecorder(t, ROUTES);
  const page = await openSession();
  await page.ok("I.click('Help'); I.click('Home'); I.click('Shop'); I.click('Buy'); I.see('Bought')");
  const listing = await agent.ok('edit_recording');
  match(listing, /^2\. click role=link\[name="Help"\]$/m);
  match(listing, /Steps 2 to 3 are a detour/);
  match((await savePage(page, { replay: false })).notes.join(), /Steps 2 to 3 are a detour/);
  match(await agent.fails('edit_recording', { drop: [2, 9] }), /there is no step 9; the recording has steps 1 to 6/);
  deepEqual((await agent.ok('edit_recording', { drop: [2, 3] })).match(/^\d|detour/gm), ['1', '4', '5', '6']);
  deepEqual(listSelectors((await savePage(page)).test), ['role=link[name="Shop"]', 'role=button[name="Buy"]', '#out']);
});

test('a saved range begins on the page where its first step ran', async (t) => {
  const { openSession, savePage } = await startRecorder(t, ROUTES);
  const page = await openSession();
  await page.ok("I.click('Shop'); I.click('Buy'); I.see('Bought'); I.goBack()");
  const { steps } = (await savePage(page, { from: 3, to: 4 })).test;
  deepEqual(
    steps.map((step) => step.url ?? step.action),
    ['/shop', 'click', 'assert'],
  );
});

test('steps on a paused test are saved into its file, with its comments and variables', async (t) => {
  const { world, web, agent, assertExitCode } = await startRecorder(t, createProjectApp());
  const before = `# Owned by the platform team\r
base_url: ${web.url}\r
vars: {project: 'Crew\${{unique}}'}\r
steps:\r
- {action: navigate, url: /}  # the form\r
- {action: type, selector: input, text: '\${project}'}\r
- {action: click, selector: button}\r
# The list was redesigned\r
- {action: click, selector: '#obsolete'}\r
- {action: assert, assertion: {type: element_visible, selector: h1}}\r
`;
  world.write({ 'qa/create.yaml': before });
  const { session } = await agent.json('run_test', { test: 'create', pauseAt: 3 });
  const [name] = /Crew[a-z]{8}/.exec(await agent.ok('snapshot', { session }));
  await agent.ok('run_code', { session, code: `I.click('All'); I.click('${name}')` });
  equal((await agent.json('save_case', { session })).replay.status, 'failed');
  equal(world.read('qa/create.yaml'), before);

  equal((await agent.json('save_case', { session, replace_steps: 1 })).replay.status, 'completed');
  const inserted = `- action: click\r\n  selector: role=link[name="All"]\r\n- action: click\r\n  selector: role=link[name="\${project}"]\r\n`;
  equal(
    world.read('qa/create.yaml'),
    before.replace(/(# The list.*\r\n).*\r\n/, (_, comment) => inserted + comment),
  );
  await agent.ok('cancel', { execution_id: session });
  await assertExitCode(0);
});

test('a test is not replaced by a session whose replay fails', async (t) => {
  let visitCount = 0;
  const { world, agent, openSession } = await startRecorder(t, {
    '/': (_, response) => response.end(`Visit ${++visitCount}`),
  });
  const dsl_yaml = 'steps: [{action: close}]';
  const { case_id, path } = await agent.json('save_case', { name: 'good', dsl_yaml });
  const page = await openSession();
  await page.ok("I.see('Visit 1')");
  match((await page.save({ case_id })).notes.join(), /the file was not changed/);
  equal(world.read(path), dsl_yaml);
});

test('a saved file with any text is left unchanged by Prettier, and reads back as that text', async (t) => {
  const fragments = [
    ...`'"\\#:-?,[]{}&*!|>%@\`~ \n\té日🎉`,
    ' ',
    ': ',
    ' #',
    'a',
    'null',
    '1.0',
    'no',
    'long words '.repeat(9),
  ];
  let seed = 15;
  const drawNumber = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  const createText = () =>
    Array.from({ length: drawNumber(6) }, () => fragments[drawNumber(fragments.length)]).join('');
  const texts = Array.from({ length: 2000 }, createText);
  const { recordTest } = await startRecorder(t, ROUTES);
  const { yaml } = await recordTest([`I.executeScript(() => {\n  return 1;\n}, ${JSON.stringify(texts)})`], {
    replay: false,
  });
  equal(yaml, await format(yaml, { parser: 'yaml' }));
  deepEqual(parse(yaml).steps[1].args, [texts]);
});
