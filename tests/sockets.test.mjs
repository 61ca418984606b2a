// Live progress over WebSocket.
import { deepEqual, equal, match, ok, rejects } from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import WebSocket from 'ws';
import { TOKEN, World, sh, until } from './support/world.mjs';

async function connect(t, { url }, route, options) {
  const socket = new WebSocket(
    `${url.replace('http', 'ws')}${route}${route.includes('?') ? '&' : '?'}token=${TOKEN}`,
    options,
  );
  const messages = [];
  socket.on('message', (text) => messages.push(JSON.parse(text)));
  await once(socket, 'open');
  t.after(() => socket.terminate());
  await until(() => messages.length);
  const next = (test) => until(() => messages.find(typeof test === 'string' ? ({ type }) => type === test : test));
  return { socket, messages, next, send: (command) => socket.send(JSON.stringify(command)) };
}

const gate = sh('until [ -e go ]; do sleep 0.01; done');
const isEnd = ({ end_time: end }) => end;

test("an execution's socket starts from its state, and follows it", async (t) => {
  const world = new World(t);
  const server = await world.http();
  const id = await server.start([sh('touch begun'), gate, sh('echo hi')]);
  await until(async () => (await server.api(`GET /api/execution/status/${id}`)).current_step === 1);
  const { messages, next, send, socket } = await connect(t, server, `/api/execution/ws/${id}`);
  deepEqual([messages[0].type, messages[0].status, messages[0].results[0].index], ['initial', 'running', 0]);
  world.write({ go: '' });
  await next(isEnd);
  deepEqual(
    messages.slice(1).map(({ type, step, status }) => `${type} ${step?.index ?? status}`),
    ['step_update 1', 'step_start 2', 'step_update 2', 'status_update completed'],
  );
  deepEqual(
    [messages[3].step.data.stdout, messages[3].progress, messages[3].execution_id],
    ['hi\n', { current: 3, total: 3, percentage: 100 }, id],
  );
  send({ command: 'ping' });
  socket.send('not json');
  await Promise.all([next('pong'), next('error')]);
  equal((await connect(t, server, `/api/execution/ws/${id}`)).messages[0].results.length, 3);
  match((await connect(t, server, '/api/execution/ws/none')).messages[0].message, /no execution/);

  const other = await connect(t, server, `/api/execution/ws/${await server.start([sh('sleep 600')])}`);
  other.send({ command: 'stop' });
  deepEqual([(await other.next('command_result')).success, (await other.next(isEnd)).status], [true, 'stopped']);
});

test('F6: a socket needs the token and an allowed origin', async (t) => {
  const server = await new World(t).http();
  await rejects(once(new WebSocket(`${server.url.replace('http', 'ws')}/ws`), 'open'), /401/);
  await rejects(connect(t, server, '/ws', { origin: 'http://evil.test' }), /403/);
});

test('topics choose events, and a client that reconnects misses none or is told', async (t) => {
  const server = await new World(t).http();
  const [all, sessions] = [await connect(t, server, '/ws'), await connect(t, server, '/ws?topics=executions')];
  sessions.send({ command: 'subscribe', topics: ['sessions'] });
  await until(() => sessions.messages.length === 2);
  await server.ended(await server.start([sh('true'), sh('true')]));
  await (await (await server.mcp()).open()).stop();
  await Promise.all([all.next('session_ended'), sessions.next('session_ended')]);
  deepEqual(
    sessions.messages.slice(2).map(({ type }) => type),
    ['session_opened', 'session_ended'],
  );

  const events = all.messages.slice(1);
  deepEqual(
    events.map(({ seq }) => seq - events[0].seq),
    events.map((_, index) => index),
  );
  const again = await connect(t, server, `/ws?since=${events[2].seq}`);
  await until(() => again.messages.length >= events.length - 2);
  deepEqual(again.messages.slice(1, events.length - 2), events.slice(3));
  await (await connect(t, server, '/ws?since=1')).next('gap');
});

test('a reader that stalls is dropped, and holds up neither the run nor other readers', async (t) => {
  const server = await new World(t).http();
  const [stalled, healthy] = [await connect(t, server, '/ws'), await connect(t, server, '/ws?topics=executions')];
  stalled.socket.pause();
  const steps = [
    ...Array(200).fill(sh('head -c 60000 /dev/zero | tr "\\0" x')),
    ...Array(8000).fill({ action: 'wait', duration: 0 }),
  ];
  await server.start(steps);
  equal((await healthy.next(isEnd)).status, 'completed');
  equal(healthy.messages.length, steps.length * 2 + 3);
  stalled.socket.resume();
  const [code] = await once(stalled.socket, 'close');
  ok(code === 1013 && stalled.messages.length < healthy.messages.length);
});
