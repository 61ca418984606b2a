// Clicking and typing: when they wait, when they fail, and what they say.
import { deepEqual, doesNotMatch, equal, match, ok } from 'node:assert/strict';
import fs from 'node:fs';
import { pageTests } from './support/site.mjs';

const on = pageTests();
const COUNT = '<script>clicks = 0</script>';
const clicks = (page) => page.value("I.executeScript('clicks')");

on(
  'input is trusted',
  '<button onclick="this.textContent = `trusted ${event.isTrusted}`">Go</button><input oninput="document.title = event.isTrusted">',
  async (page) => {
    match(await page.ok("I.click('Go'); I.fillField('input', 'a'); I.seeInTitle('true')"), /button "trusted true"/);
  },
);

on(
  'a click waits until its target is attached, visible and enabled',
  `${COUNT}<script>
  setTimeout(() => document.body.insertAdjacentHTML('beforeend', '<button id=b hidden disabled onclick="clicks++">Late</button>'), 200);
  setTimeout(() => b.hidden = false, 350); setTimeout(() => b.disabled = false, 500)</script><body>`,
  async (page) => {
    await page.ok("I.click('Late')");
    equal(await clicks(page), 1);
  },
);

on(
  'a covered target is not clicked, and the cover is named',
  `${COUNT}<button onclick="clicks++">Buy</button>
  <div id=consent style="position:fixed;inset:0" onclick="clicks += 10">Cookies</div>`,
  async (page) => {
    match(await page.fails("I.click('Buy')"), /covered by <div#consent> "Cookies" \(waited 2/);
    equal(await clicks(page), 0);
  },
);

on(
  'a cover that appears under the mouse does not get the click',
  `${COUNT}<button onmouseenter="cover.hidden = false" onclick="clicks++">Buy</button>
  <div id=cover hidden style="position:fixed;inset:0" onclick="clicks += 10"></div>`,
  async (page) => {
    match(await page.fails("I.click('Buy')"), /cover/);
    equal(await clicks(page), 0);
  },
);

on(
  'hidden and disabled targets say which they are',
  '<button hidden id=a>A</button><fieldset disabled><button>B</button></fieldset>',
  async (page) => {
    match(await page.fails("I.click('#a', step.timeout(0.1))"), /is not visible/);
    match(await page.fails("I.click('B', step.timeout(0.1))"), /button "B" is disabled/);
  },
);

on(
  'a target is scrolled into view, clear of a sticky bar',
  `${COUNT}<div style="position:fixed;inset:0 0 30% 0;background:gray"></div>
  <div style="height:3000px"></div><div style="height:100px;overflow:auto"><p style="height:900px"></p><button onclick="clicks++">Deep</button></div><div style="height:3000px"></div>`,
  async (page) => {
    await page.ok("I.click('Deep')");
    equal(await clicks(page), 1);
  },
);

on(
  'a moving target is clicked where it comes to rest',
  `<style>@keyframes slide { from { margin-left: 600px } }</style>
  <button onclick="b.style.animation = 'slide .6s'">Start</button><br><button id=b onclick="document.title = 'at ' + this.getBoundingClientRect().x">Go</button>`,
  async (page) => {
    await page.ok("I.click('Start'); I.click('Go'); I.seeTitleEquals('at 8')");
  },
);

on(
  'an endless animation does not keep a click waiting',
  `${COUNT}<style>@keyframes pulse { to { transform: scale(1.1) } }</style>
  <button style="animation: pulse .3s infinite" onclick="clicks++">Pulse</button>`,
  async (page) => {
    await page.ok("I.click('Pulse')");
    equal(await clicks(page), 1);
  },
);

on(
  'a styled checkbox is checked through its label, and a refusal is a failure',
  `<input id=a type=checkbox style="display:none"><label for=a>Styled</label>
  <label><input type=checkbox onclick="return false">Stubborn</label>`,
  async (page) => {
    await page.ok(
      "I.checkOption('Styled'); I.checkOption('Styled'); I.seeCheckboxIsChecked('Styled'); I.uncheckOption('Styled'); I.dontSeeCheckboxIsChecked('Styled')",
    );
    match(await page.fails("I.checkOption('Stubborn', step.timeout(0.2))"), /did not check it/);
  },
);

on('a click without an effect says so', '<button>Dead</button>', async (page) => {
  match(await page.ok("I.click('Dead')"), /No effect was seen/);
});

on(
  'the step after a click runs on the page that the click leads to',
  (web) => {
    web.routes['/next'] = (_, reply) =>
      setTimeout(() => reply.writeHead(200, { 'content-type': 'text/html' }).end('<input id=q><h1>Next</h1>'), 400);
    return '<input id=q><button onclick="fetch(`/slow?ms=150`, {method: `POST`}).then(() => location = `/next`)">Go</button>';
  },
  async (page) => {
    match(
      await page.ok("I.click('Go'); I.fillField('#q', 'kept'); I.see('Next'); I.seeInField('#q', 'kept')"),
      /<page url=".*\/next"/,
    );
  },
);

on(
  'a page that polls and holds requests open is not waited for at every step',
  `${COUNT}<img src=/hang><button onclick="clicks++; fetch('/hang')">Go</button>
  <script>setInterval(() => fetch('/slow?ms=120'), 50)</script>`,
  async (page) => {
    await page.ok("for (let i = 0; i < 20; i++) I.click('Go')");
    equal(await clicks(page), 20);
  },
);

on(
  'a check for absence waits for the answer to the last action',
  `<button onclick="fetch('/slow?ms=1300').then(() => out.textContent = 'Error!')">Save</button><p id=out>`,
  async (page) => {
    match(await page.fails("I.click('Save'); I.dontSee('Error!')"), /the text is there/);
  },
);

on(
  'a check for absence, and a reply, wait for a debounce',
  `<input oninput="setTimeout(() => fetch('/slow?ms=50').then(() => out.textContent = 'Taken'), 300)">
  <button onclick="setTimeout(() => this.textContent = 'Later', 200)">Go</button><p id=out>`,
  async (page) => {
    match(await page.fails("I.fillField('input', 'a'); I.dontSee('Taken', step.timeout(0))"), /the text is there/);
    match(await page.ok("I.click('Go')"), /button "Later"/);
  },
);

on(
  'a check for absence waits for an app that is still starting',
  `<script>(async () => {
  for (let turn = 0; turn < 4; turn++) { await new Promise((done) => setTimeout(done, 200)); document.body.append(document.createElement('p')); await fetch('/slow?ms=20'); }
  document.body.append('report.txt') })()</script><body>`,
  async (page) => {
    match(await page.fails("I.refreshPage(); I.dontSee('report.txt', step.timeout(0))"), /the text is there/);
  },
);

on(
  'a code editor has its text replaced, and a field that keeps its old text fails',
  `<textarea id=proxy style="width:1px;height:1px;padding:0;border:0"
  onkeydown="if (event.ctrlKey && event.key === 'a') whole = true" oninput="code.textContent = (whole ? '' : code.textContent) + (event.data ?? ''); whole = false"></textarea><pre id=code>old</pre>
  <input id=sticky value=previous oninput="if (!this.value.includes('previous')) this.value += 'previous'"><script>whole = false</script>`,
  async (page) => {
    await page.ok("I.fillField('#proxy', 'new'); I.seeTextEquals('new', '#code')");
    await page.ok('I.executeScript(() => { proxy.onbeforeinput = () => false })');
    match(await page.fails("I.fillField('#proxy', 'other')"), /did not take the text/);
    match(await page.fails("I.fillField('#sticky', 'x')"), /kept its old text/);
  },
);

on(
  'a check can still catch a state that passes',
  `<button onclick="out.textContent = 'Saving'; fetch('/slow?ms=700', {method: 'POST'}).then(() => out.textContent = 'Saved')">Save</button><p id=out>`,
  async (page) => {
    match(await page.ok("I.click('Save'); I.see('Saving')"), /Saved/);
  },
);

on('a link to nowhere fails its click', '<a href="http://127.0.0.1:1/">Broken</a>', async (page) => {
  match(await page.fails("I.click('Broken')"), /cannot open http:\/\/127.0.0.1:1\/: /);
});

on(
  'links that leave the page where it is do not hang',
  `<a href="/status/204">Empty</a> <a href="#x">Anchor</a> <a href="mailto:a@example.test">Mail</a>
  <a href="/status/200" download>File</a> <a href="javascript:void 0">Script</a> <button onclick="history.pushState(0, '', '/routed')">Route</button>`,
  async (page) => {
    await page.ok(
      "for (const name of ['Empty', 'Anchor', 'Mail', 'File', 'Script', 'Route']) I.click(name); I.seeInCurrentUrl('/routed'); I.goBack(); I.seeInCurrentUrl('#x')",
    );
  },
);

on('an HTTP error fails a navigation unless it is declared', '', async (page) => {
  match(await page.fails("I.amOnPage('/status/500')"), /answered 500/);
  await page.ok("I.amOnPage('/status/404', 404); I.see('status page')");
  match(await page.fails("I.amOnPage('/status/200', 404)"), /expected: "404"\s+seen: +"200"/);
  match(await page.fails("I.amOnPage('file:///etc/hostname')"), /file: URLs are refused/);
});

on(
  'typing goes through the editing path, also when it clears',
  `<input id=a value=old oninput="log.push(event.inputType + ':' + this.value)"><script>log = []</script>`,
  async (page) => {
    await page.ok(
      "I.fillField('#a', 'né 日本 🎉 ${x}'); I.clearField('#a'); I.appendField('#a', 'a'); I.appendField('#a', 'é')",
    );
    deepEqual(await page.value("I.executeScript('log.slice(-4)')"), [
      'insertText:né 日本 🎉 ${x}',
      'deleteContentForward:',
      'insertText:a',
      'insertText:aé',
    ]);
  },
);

on(
  'typing is not lost, or given to another field, when the page moves the focus',
  `<input id=other><input id=a>
  <script>thefts = 2; a.addEventListener('focus', () => { if (thefts-- > 0) Promise.resolve().then(() => other.focus()) })</script>`,
  async (page) => {
    await page.ok("I.fillField('#a', 'mine'); I.seeInField('#a', 'mine'); I.seeInField('#other', '')");
  },
);

on(
  'a field that reformats is reported, and one that refuses fails',
  `<input id=phone oninput="this.value = this.value.replace('-', '').replace(/(\\d{3})(\\d+)/, '$1-$2')">
  <input id=short maxlength=3><input id=number type=number><input id=fixed readonly><p id=text>`,
  async (page) => {
    match(await page.ok("I.fillField('#phone', '5551234')"), /reformatted the text to "555-1234"/);
    match(await page.fails("I.fillField('#short', 'abcdef')"), /longer than the field allows\s+seen: +"abc"/);
    match(await page.fails("I.fillField('#number', 'abc')"), /did not take the text/);
    match(await page.fails("I.fillField('#fixed', 'a', step.timeout(0.1))"), /read-only/);
    match(await page.fails("I.fillField('#text', 'a')"), /not a text field/);
  },
);

on(
  'editors, text areas, dates and ranges take their values',
  `<div id=e contenteditable><p>old <b>text</b></p></div><textarea id=t></textarea>
  <input id=d type=date><input id=r type=range><input id=m type=email value=a@b>`,
  async (page) => {
    await page.ok(`I.fillField('#e', 'new text'); I.appendField('#e', '!'); I.seeTextEquals('new text!', '#e'); I.fillField('#t', 'a\\nb'); I.seeInField('#t', 'a\\nb');
    I.fillField('#d', '2027-02-03'); I.seeInField('#d', '2027-02-03'); I.fillField('#r', '70'); I.seeInField('#r', '70'); I.appendField('#m', '.c'); I.seeInField('#m', 'a@b.c')`);
    match(await page.fails("I.fillField('#d', '03/02/2027')"), /did not take the text/);
  },
);

on(
  'keys and chords',
  '<form onsubmit="document.title = `sent ${a.value}`; return false"><input id=a value=old></form><input id=b>',
  async (page) => {
    await page.ok(
      "I.click('#a'); I.pressKey(['CommandOrControl', 'a']); I.type('New!'); I.pressKey('Enter'); I.seeTitleEquals('sent New!'); I.pressKey('Tab'); I.type('x'); I.seeInField('#b', 'x')",
    );
    match(await page.fails("I.pressKey('Entr')"), /try `Enter`/);
  },
);

on(
  'options of selects, combo boxes and radio groups',
  `<label>Size <select><option value=s>Small<option value=l>Large<option disabled>Huge</select></label>
  <select id=many multiple><option>a<option>b<option>c</select>
  <div id=c role=combobox aria-label=Colour onclick="list.hidden = false">none</div><ul id=list role=listbox hidden onclick="c.textContent = event.target.textContent"><li role=option>Red<li role=option>Blue</ul>
  <div role=radiogroup aria-label=Pay><label><input type=radio name=p>Card</label><label><input type=radio name=p>Cash</label></div>`,
  async (page) => {
    await page.ok(`I.selectOption('Size', 'Large'); I.seeInField('Size', 'l'); I.selectOption('Size', 's'); I.seeInField('Size', 'Small'); I.dontSee('Large');
    I.selectOption('#many', ['a', 'c']); I.selectOption('Colour', 'Blue'); I.see('Blue', '#c'); I.selectOption('Pay', 'Cash'); I.seeCheckboxIsChecked('Cash')`);
    equal(await page.value("I.executeScript('many.selectedOptions.length')"), 2);
    match(
      await page.fails("I.selectOption('Size', 'Medium', step.timeout(0.1))"),
      /has no option "Medium".*\s+seen: .*Small.*Large/,
    );
    match(await page.fails("I.selectOption('Size', 'Huge', step.timeout(0.1))"), /is disabled/);
  },
);

on(
  'hover, double, right and forced clicks',
  `<style>#menu a { display: none } #menu:hover a { display: inline }</style><div id=menu>Menu <a href=#in>Inner</a></div>
  <button ondblclick="document.title += 'D'" oncontextmenu="document.title += 'R'; return false">Go</button><button id=h hidden onclick="document.title += 'F'">`,
  async (page) => {
    await page.ok(
      "I.moveCursorTo('#menu'); I.see('Inner'); I.doubleClick('Go'); I.rightClick('Go'); I.forceClick('#h'); I.seeTitleEquals('DRF')",
    );
  },
);

on.devtools(
  'native and pointer-driven drags',
  `<div id=a draggable=true ondragstart="event.dataTransfer.setData('text', 'cargo')">Box</div>
  <div id=b style="height:80px" ondragover="return false" ondrop="this.textContent = event.dataTransfer.getData('text')">Dock</div>
  <div id=c onpointerdown="held = true">Knob</div><div id=d style="height:80px" onpointerup="this.textContent = 'held ' + held">End</div>`,
  async (page) => {
    await page.ok("I.dragAndDrop('Knob', 'End'); I.see('held true'); I.dragAndDrop('#a', '#b'); I.see('cargo')");
  },
);

on.devtools(
  'uploads go to an input or through its button, from inside the project only',
  `<label>Photo <input type=file onchange="document.title += this.files[0].name"></label>
  <button onclick="Object.assign(document.createElement('input'), {type: 'file', onchange() { document.title += '+' + this.files[0].size }}).click()">Attach</button>`,
  async (page, { world }) => {
    world.write({ 'files/a.txt': 'hello' });
    await page.ok(
      "I.attachFile('Photo', 'files/a.txt'); I.attachFile('Attach', 'files/a.txt'); I.seeTitleEquals('a.txt+5')",
    );
    match(await page.fails("I.attachFile('Photo', '/etc/hostname')"), /outside the project/);
    match(await page.fails("I.attachFile('Photo', 'files/none.txt')"), /there is no file/);
  },
);

on(
  'a dialog is reported at once, and blocks until it is answered',
  `<button onclick="document.title = prompt('Name?') + confirm('Sure?')">Ask</button>`,
  async (page) => {
    match(await page.ok("I.click('Ask')"), /dialog "Name\?" is open/);
    match(await page.fails("I.see('Ask')"), /is open and blocks the page/);
    await page.ok("I.acceptPopup('text'); I.cancelPopup(); I.seeTitleEquals('textfalse')");
  },
);

on(
  'a popup is reported, and its opener takes over when it closes',
  (web) => {
    web.routes['/popup'] = '<button onclick="opener.document.title = `back`; window.close()">Done</button>';
    return '<button onclick="window.open(`/popup`)">Open</button>';
  },
  async (page) => {
    match(await page.ok("I.click('Open')"), /opened tab 2/);
    match(
      await page.ok("I.switchToNextTab(); I.seeInCurrentUrl('/popup'); I.click('Done'); I.seeTitleEquals('back')"),
      /now on tab 1/,
    );
  },
);

on(
  'a tab in the background still gets its input, and a slow popup is not checked while it is blank',
  (web) => {
    web.routes['/slow-popup'] = (_, reply) =>
      setTimeout(() => reply.writeHead(200, { 'content-type': 'text/html' }).end('Payment failed'), 300);
    return '<a href=/slow-popup target=_blank rel=opener>Open</a><input>';
  },
  async (page) => {
    await page.ok(
      "I.click('Open'); I.fillField('input', 'behind'); I.seeInField('input', 'behind'); I.switchToNextTab(); I.closeCurrentTab()",
    );
    match(
      await page.fails("I.click('Open'); I.switchToNextTab(); I.dontSee('failed', step.timeout(0))"),
      /the text is there/,
    );
  },
);

on(
  'a dialog that opens late ends the wait that it interrupts',
  '<button onclick="setTimeout(alert, 800, `Late`)">Go</button>',
  async (page) => {
    match(await page.fails("I.click('Go'); I.waitForText('never', 60)"), /"Late" is open/);
    await page.ok("I.acceptPopup(); I.see('Go')");
  },
);

on.devtools(
  'a page that asks before it is left is answered like any dialog',
  '<input><script>onbeforeunload = (event) => event.preventDefault()</script>',
  async (page) => {
    match(
      await page.ok("I.dontSeeConsoleErrors(); I.click('input'); I.amOnPage('/status/200')"),
      /beforeunload dialog/,
    );
    await page.ok("I.acceptPopup(); I.see('status page')");
  },
);

on('a tall picture is saved, and not sent to the model', '<p style="height:5000px">', async (page, { agent }) => {
  const { content } = await agent.call('snapshot', { session: page.id, fullPage: true });
  equal(content.length, 1);
  ok(fs.readFileSync(/Screenshot: (.*)/.exec(content[0].text)[1]).readUInt32BE(20) > 5000);
});

on(
  'cookies, scripts, sizes and screenshots',
  '<title>T</title><p id=p data-x=1><b>one</b></p><p>two</p>',
  async (page, { agent }) => {
    await page.ok("I.setCookie({name: 'theme', value: 'dark'}); I.resizeWindow(500, 400)");
    deepEqual(await page.value('I.executeScript((a, b) => [document.cookie, innerWidth, a + b], 1, 2)'), [
      'theme=dark',
      500,
      3,
    ]);
    equal((await page.value("I.grabCookie('theme')")).value, 'dark');
    await page.ok('I.clearCookie()');
    deepEqual(await page.value('I.grabCookie()'), []);
    deepEqual(
      await page.value(
        "Promise.all([I.grabTextFromAll('p'), I.grabAttributeFrom('#p', 'data-x'), I.grabHTMLFrom('#p'), I.grabTitle(), I.grabNumberOfVisibleElements('p')])",
      ),
      [['one', 'two'], '1', '<b>one</b>', 'T', 2],
    );
    match(await page.fails("I.executeScript(() => { throw new Error('boom') })"), /the script threw Error: boom/);
    match(await page.ok("I.saveScreenshot('../../x.png')"), /artifacts\/[\w-]+\/x\.png/);
    const { content } = await agent.call('snapshot', { session: page.id, screenshot: true });
    equal(Buffer.from(content[1].data, 'base64').readUInt32BE(16), 500);
  },
);

on(
  'neither a strict CSP nor overwritten built-ins get in the way',
  `<script>Array.prototype.map = JSON.stringify = Element.prototype.querySelectorAll = null</script>
  <meta http-equiv=Content-Security-Policy content="script-src 'none'"><input id=a><a href=#done>Go</a>`,
  async (page) => {
    doesNotMatch(await page.ok("I.fillField('#a', 'x'); I.click('Go'); I.seeInCurrentUrl('#done')"), /error/);
    ok(await page.value('I.executeScript(() => a.value === "x")'));
  },
);
