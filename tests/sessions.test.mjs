// The session limit, the TTL, crashes, and what is left when the server ends.
import { deepEqual, equal, match, ok, rejects } from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { site } from './support/site.mjs';
import { World, processes, sh, until } from './support/world.mjs';

const PAGE = 'data:text/html,<h1>Hello</h1>';

test('30 simultaneous starts yield exactly 10 sessions', async (t) => {
  const agent = await new World(t).stdio();
  const replies = await Promise.all(Array.from({ length: 30 }, () => agent.call('start_browser')));
  const opened = replies.filter((reply) => !reply.isError).map((reply) => reply.text.slice(0, 36));
  equal(new Set(opened).size, 10);
  for (const refused of replies.filter((reply) => reply.isError))
    match(refused.text, /limit of 10 sessions.*stop_browser/);
  match(await agent.fails('snapshot'), /Several sessions are open/);
  await agent.ok('stop_browser', { session: opened[0] });
  await agent.ok('start_browser');
  equal(await agent.ok('reset_browser_sessions'), 'Ended 10 sessions.');
  match(await agent.fails('run_code', { code: '1' }), /start_browser/);
});

test('a run waits for a slot', async (t) => {
  const agent = await new World(t, { 'qa/a.yaml': [{ action: 'navigate', url: PAGE }] }).stdio([], {
    REHEARSE_MAX_SESSIONS: '1',
  });
  const session = await agent.open(PAGE);
  const run = agent.json('run_test', { test: 'a' });
  equal(await Promise.race([run, sleep(700, 'waiting')]), 'waiting');
  await session.stop();
  equal((await run).status, 'completed');
});

test('a session expires after its TTL, is renewed by use, and never expires during a call', async (t) => {
  const agent = await new World(t).stdio([], { REHEARSE_SESSION_TTL: '1.5' });
  const session = await agent.open(PAGE);
  for (let use = 0; use < 5; use++) {
    await sleep(400);
    await session.snapshot();
  }
  await session.ok("I.wait(2.2); I.see('Hello')");
  await session.snapshot();
  await sleep(1700);
  match(await session.fails('1'), /expired after 1.5 s.*start_browser/);
});

test('sessions share no cookies or storage', async (t) => {
  const [agent, web] = [await new World(t).stdio(), await site(t, { '/': '' })];
  await (await agent.open(web.url)).ok("I.executeScript(() => { document.cookie = 'a=1'; localStorage.a = 1 })");
  deepEqual(await (await agent.open(web.url)).value('I.executeScript(() => [document.cookie, localStorage.length])'), [
    '',
    0,
  ]);
});

test('a crashed tab fails only its own session', async (t) => {
  const world = new World(t);
  const agent = await world.stdio();
  const renderers = () =>
    world
      .browsers()
      .filter(({ command }) => command.includes('--type=renderer'))
      .map(({ pid }) => pid);
  const doomed = await agent.open(PAGE);
  const victims = renderers();
  const other = await agent.open(PAGE);
  const waiting = doomed.fails("I.waitForText('never', 20)");
  await sleep(200);
  victims.forEach((pid) => process.kill(pid, 'SIGKILL'));
  match(await waiting, /the tab crashed[^]*start_browser/);
  match(await doomed.fails('1'), /has ended: the tab crashed/);
  await other.ok("I.see('Hello')");
});

test('a killed browser fails the work in it, and the next call starts another', async (t) => {
  const world = new World(t, {
    'qa/a.yaml': [
      { action: 'navigate', url: PAGE },
      sh('touch begun'),
      { action: 'wait', condition: { type: 'element_visible', selector: 'p' } },
    ],
  });
  const agent = await world.stdio();
  const session = await agent.open(PAGE);
  const run = agent.json('run_test', { test: 'a' });
  await until(() => world.has('begun'));
  world
    .browsers()
    .filter(({ command }) => !command.includes('--type='))
    .forEach(({ pid }) => process.kill(pid, 'SIGKILL'));
  const next = agent.open(PAGE);
  match((await run).error, /the browser ended/);
  match(await session.fails("I.see('Hello')"), /the browser ended/);
  await (await next).ok("I.see('Hello')");
});

test('a stuck session delays no other, and can be stopped', async (t) => {
  const agent = await new World(t).stdio();
  const [frozen, spinning, healthy] = [await agent.open(PAGE), await agent.open(PAGE), await agent.open(PAGE)];
  const stuck = [frozen.fails('I.executeScript(() => { for (;;); })'), spinning.fails('for (;;);')];
  equal(await Promise.race([...stuck, healthy.ok("I.wait(0.2); I.see('Hello')").then(() => 'healthy')]), 'healthy');
  await Promise.all([frozen.stop(), spinning.stop()]);
  for (const reply of await Promise.all(stuck)) match(reply, /it was stopped/);
});

test('a cancelled call stops at once, and leaves its session usable', async (t) => {
  const agent = await new World(t).stdio();
  const [session, abort] = [await agent.open(PAGE), new AbortController()];
  const code = "I.waitForText('never', 600); I.executeScript('document.title = `ran`')";
  await rejects(agent.call('run_code', { code }, { signal: abort.signal, onprogress: () => abort.abort() }));
  await session.ok("I.seeTitleEquals('')");
});

test('long calls reply with an id before clients give up', async (t) => {
  const agent = await new World(t, { 'qa/slow.yaml': [sh('sleep 600', { timeout: 900 })] }).stdio();
  const session = await agent.open(PAGE);
  const [code, run] = await Promise.all([
    session.ok('I.wait(25); return I.grabTextFrom("h1")'),
    agent.json('run_test', { test: 'slow' }),
  ]);
  const finished = await agent.json('get_execution_status', {
    execution_id: /execution_id: (\S+)/.exec(code)[1],
    wait: true,
  });
  equal(finished.status, 'completed');
  match(finished.output, /Returned: Hello/);
  equal(run.status, 'running');
  await agent.ok('cancel', { execution_id: run.execution_id });
  equal((await agent.json('get_execution_status', { execution_id: run.execution_id })).status, 'stopped');
});

for (const ending of ['end of input', 'SIGINT', 'SIGTERM', 'SIGKILL']) {
  test(`no process is left after ${ending}`, async (t) => {
    const marker = `sleep 600.${process.pid}`;
    const world = new World(t, { 'qa/a.yaml': [sh(`${marker} & ${marker}`)] });
    const server = world.spawn([]);
    const send = (id, method, params) =>
      server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params })}\n`);
    send(1, 'initialize', {
      protocolVersion: '2025-11-25',
      capabilities: {},
      clientInfo: { name: 'test', version: '1' },
    });
    send(undefined, 'notifications/initialized');
    send(2, 'tools/call', { name: 'start_browser', arguments: { url: PAGE } });
    send(3, 'tools/call', { name: 'run_test', arguments: { test: 'a' } });
    const sleepers = () => processes().filter(({ command }) => command.includes(marker));
    await until(() => server.out.includes('Hello') && sleepers().length > 1);
    ok(world.browsers().length > 1);

    if (ending.startsWith('SIG')) server.kill(ending);
    else server.stdin.end();
    await server.done;
    await until(() => !world.browsers().length && !sleepers().length, 5);
    server.out
      .trim()
      .split('\n')
      .forEach((line) => equal(JSON.parse(line).jsonrpc, '2.0'));

    const profiles = () => fs.readdirSync(world.tmp).filter((name) => name.startsWith('rehearse-profile-'));
    equal(profiles().length, ending === 'SIGKILL' ? 1 : 0);
    fs.mkdirSync(`${world.tmp}/rehearse-profile-of-someone-else`);
    await world.stdio();
    await until(() => profiles().join() === 'rehearse-profile-of-someone-else');
  });
}

test('two servers in one project leave each other alone', async (t) => {
  const world = new World(t);
  const first = await (await world.stdio()).open(PAGE);
  await (await world.stdio()).open(PAGE);
  equal(fs.readdirSync(world.tmp).filter((name) => name.startsWith('rehearse-profile-')).length, 2);
  await first.ok("I.refreshPage(); I.see('Hello')");
});

test('a browser that cannot start is explained', async (t) => {
  const world = new World(t, { broken: '#!/bin/sh\necho "no usable sandbox" >&2\nexit 1\n' });
  fs.chmodSync(world.path('broken'), 0o755);
  match(
    await (await world.stdio([], { REHEARSE_BROWSER: world.path('broken') })).fails('start_browser'),
    /did not start: it exited\n +no usable sandbox/,
  );
  const doctor = await world.cli(['doctor'], { REHEARSE_BROWSER: '/no/such/browser' });
  match(doctor.out, /MISSING browser .*REHEARSE_BROWSER/);
  equal(doctor.code, 1);
  equal((await world.cli(['doctor', '--headed'])).code, 0);
});
