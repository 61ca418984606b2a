// Widgets of real component libraries, and what a response says about them.
import { doesNotMatch, equal, match } from 'node:assert/strict';
import { once } from 'node:events';
import path from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import { WebSocketServer } from 'ws';
import { startRecorder } from './support/recording.mjs';

const { outputFiles } = await build({
  entryPoints: [path.join(import.meta.dirname, 'support/selects.jsx')],
  bundle: true,
  minify: true,
  write: false,
  jsx: 'automatic',
  logLevel: 'error',
});
const LIBRARY_ROUTES = {
  '/': '<div id=root></div><script src=/bundle.js></script>',
  '/bundle.js': (_, response) =>
    response.writeHead(200, { 'content-type': 'text/javascript' }).end(outputFiles[0].contents),
};

test('selectOption works on the selects of MUI, Ant Design, Radix and react-select, and replays', async (t) => {
  const { openSession, savePage } = await startRecorder(t, LIBRARY_ROUTES);
  const page = await openSession();
  for (const [label, option] of [
    ['MUI select', 'City 40'],
    ['MUI multiple', ['City 1', 'City 14']],
    ['MUI autocomplete', 'City 4'],
    ['Ant select', 'City 40'],
    ['Ant search', 'City 50'],
    ['Ant multiple', ['City 1', 'City 2']],
    ['Radix select', 'City 40'],
    ['React select', 'City 1'],
    ['React fixed', 'City 30'],
  ]) {
    const code = `I.selectOption('${label}', ${JSON.stringify(option)}, step.timeout(10))`;
    await page.ok(`${code}; I.see('${label} is ${option}.', 'output')`);
  }
  match(await page.fails("I.selectOption('Radix select', 'Atlantis')"), /has no option "Atlantis"/);
  doesNotMatch((await savePage(page)).yaml, /nth=|css-|_r_|rc_select|react-select-\d/);
});

test('attachFile gives the file to the input that covers or is inside its target', async (t) => {
  const input =
    '<input type=file style="position:absolute;inset:0;width:100%;opacity:0" onchange="out.append(files[0].name)">';
  const html = `<div style="position:relative"><button style="width:100%">Choose a photo</button>${input}</div>
    <div id=zone style="position:relative">Drop here${input}<p style="position:absolute;inset:0;margin:0"></p></div><p id=out></p>`;
  const { world, recordTest } = await startRecorder(t, { '/': html });
  world.write({ 'a.txt': 'a', 'b.txt': 'b' });
  await recordTest(["I.attachFile('Choose a photo', 'a.txt'); I.attachFile('#zone', 'b.txt'); I.see('a.txtb.txt')"]);
});

test('a dialog is in the response with its content, on a new page and after many other changes', async (t) => {
  const rows = '<p role=status>A row of a long list</p>'.repeat(900);
  const dialog = '<div role=dialog><h2>Remove it?</h2><p>This is final</p><button>Confirm</button></div>';
  const routes = {
    '/': `<button onclick="document.body.innerHTML += '${rows}${dialog}'">Open</button>`,
    '/long': rows + dialog,
  };
  const page = await (await startRecorder(t, routes)).openSession();
  match(await page.ok("I.click('Open')"), /This is final[^]*button "Confirm" \[e\d+\]/);
  match(await page.ok("I.amOnPage('/long')"), /This is final[^]*button "Confirm" \[e\d+\]/);
});

test('a click that only sends a WebSocket message is not reported as having no effect', async (t) => {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  t.after(() => server.close());
  await once(server, 'listening');
  const html = `<button onclick="socket.send('ping')">Send</button><button>Idle</button>
    <script>const socket = new WebSocket('ws://127.0.0.1:${server.address().port}'); socket.onopen = () => { document.title = 'Open' }</script>`;
  const page = await (await startRecorder(t, { '/': html })).openSession();
  await page.ok("I.seeInTitle('Open')");
  equal(await page.ok("I.click('Send')"), 'Done: 1 step.');
  match(await page.ok("I.click('Idle')"), /No effect was seen/);
});
